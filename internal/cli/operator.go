package cli

import (
	"github.com/spf13/cobra"

	"sless/internal/app"
)

func newOperator() *cobra.Command {
	c, api := app.DefaultCluster(), app.DefaultAPI()
	cmd := &cobra.Command{
		Use: "operator", Short: "Run the server against a Kubernetes cluster", Args: arguments(0, 0),
		Long: "Run the server against a Kubernetes cluster, in a pod or outside with a kubeconfig. Each flag can also be set as SLESS_<FLAG>.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if err := api.SetLog(); err != nil {
				return err
			}
			return app.Operate(cmd.Context(), c, api)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.Kubeconfig, "kubeconfig", "",
		"the `file` that names the cluster (default: KUBECONFIG, ~/.kube/config, or the pod's own account)")
	flags.StringVar(&c.Namespace, "namespace", c.Namespace, "the operator's own Kubernetes `namespace`")
	flags.StringVar(&c.BuildNamespace, "build-namespace", "",
		"the Kubernetes `namespace` in which builds run (default: the operator's, with -builds)")
	flags.StringVar(&c.WorkloadRole, "workload-role", "",
		"the `ClusterRole` that the operator binds to its account where code runs (default: none)")
	flags.StringVar(&c.NativeSecretRole, "native-secret-role", "",
		"the `ClusterRole` that it binds to its account where a Secret names a native one (default: none)")
	flags.StringVar(&c.ServiceAccount, "service-account", c.ServiceAccount, "the `name` of the operator's account")
	flags.StringVar(&c.InternalListen, "internal-listen", c.InternalListen, "the `address` of the API that pods call")
	flags.StringVar(&c.InternalURL, "internal-url", "", "the `URL` at which pods reach --internal-listen")
	flags.StringSliceVar(&c.ClusterNetworks, "cluster-network", nil,
		"a `CIDR` of the cluster's pods or Services, which is closed to code (default: those that the cluster tells)")
	flags.StringVar(&c.Registry, "registry", "", "where images are pushed, as `HOST/PREFIX`; each namespace gets a repository below it")
	flags.BoolVar(&c.RegistryInsecure, "registry-insecure", false, "reach the registry without TLS")
	flags.BoolVar(&c.RegistryPublic, "registry-public", false, "push code to a repository on the internet even if anyone can read it")
	flags.StringSliceVar(&c.InsecureRegistries, "insecure-registry", nil,
		"another registry from which images may be pulled without TLS, as `HOST:PORT`")
	flags.StringVar(&c.Blobs, "blobs", "",
		"where code, results and logs are kept: a `URL` as s3://BUCKET/PREFIX?endpoint=…, or a folder for a single replica")
	flags.BoolVar(&c.AbandonBlobs, "abandon-blobs", false, "start even if --blobs lacks the code, results and logs that were stored so far")
	flags.StringSliceVar(&c.BaseImages, "base-image", nil,
		"the image of a runtime or of go-run, as `NAME=IMAGE`; with any runtime named, the others are absent")
	flags.StringVar(&c.KanikoImage, "kaniko-image", "", "the `image` that builds Dockerfiles (default: kaniko's own)")
	flags.StringVar(&c.DNSImage, "dns-image", "", "the `image` of CoreDNS that DNS servers run (default: CoreDNS's own)")
	flags.StringVar(&c.AgentImage, "agent-image", "", "the operator's `image`, for an operator whose own binary cannot run in pods")
	flags.DurationVar(&c.PendingTimeout, "pending-timeout", c.PendingTimeout,
		"how long a pod may wait for a node, a quota or its registry before its start has failed")
	flags.IntVar(&c.Spares, "spares", c.Spares, "for how many `kinds` of namespace, runtime and size a pod is kept started ahead of its use")
	queueFlags(flags, &c.Queue)
	argoFlags(flags, &c.Argo)
	buildFlags(flags, &c.Builds)
	apiFlags(flags, &api)
	logFlags(flags, &api.Telemetry)
	return cmd
}
