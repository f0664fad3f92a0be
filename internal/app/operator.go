package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/blob/folder"
	"sless/internal/backend/blob/s3"
	"sless/internal/backend/driver"
	"sless/internal/backend/store"
	"sless/internal/cluster/bloblogs"
	"sless/internal/cluster/blobmark"
	"sless/internal/cluster/imagebuilder"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/kubesecrets"
	"sless/internal/cluster/kubestore"
	"sless/internal/cluster/poddriver"
	"sless/internal/cluster/volumes"
	"sless/internal/exec/oci"
	"sless/internal/lib/stall"
	"sless/internal/service/auth"
	"sless/internal/service/capacity"
	"sless/internal/service/codestore"
	"sless/internal/service/identity"
	"sless/internal/service/policy"
	"sless/internal/service/routesync"
	"sless/internal/service/signing"
	"sless/internal/service/workflow"
	"sless/internal/spec/version"
)

// Cluster holds the settings for building and running code on Kubernetes.
type Cluster struct {
	Builds
	Queue
	// Kubeconfig is empty for the usual places, the last of which is the pod's own account.
	Kubeconfig string
	// Namespace is the operator's own.
	Namespace      string
	BuildNamespace string
	// WorkloadRole is the ClusterRole that the operator gives its ServiceAccount where code runs.
	WorkloadRole, ServiceAccount string
	// NativeSecretRole is the ClusterRole that it gives that account where a Secret names a native one.
	NativeSecretRole string
	// InternalListen is the address of the API that pods call, and InternalURL where they reach it.
	InternalListen, InternalURL string
	// ClusterNetworks lists the ranges of pods and Services, where the cluster does not tell them.
	ClusterNetworks []string
	// Registry is a host and a path.
	Registry         string
	RegistryInsecure bool
	// RegistryPublic lets code be pushed to a repository that anyone can read.
	RegistryPublic bool
	// InsecureRegistries lists other hosts from which images may be pulled without TLS.
	InsecureRegistries []string
	// Blobs is an s3:// URL or a folder.
	Blobs string
	// AbandonBlobs accepts a Blobs that lacks what the installation has stored so far.
	AbandonBlobs bool
	// BaseImages lists NAME=IMAGE.
	BaseImages              []string
	KanikoImage, AgentImage string
	// DNSImage is empty for the public image of CoreDNS.
	DNSImage string
	// PendingTimeout is how long a pod may wait for a node, a quota or its registry.
	PendingTimeout time.Duration
	// Spares is for how many kinds of pod one is kept started ahead of its use.
	Spares int
	Argo   Argo
}

// DefaultCluster returns the settings that hold unless flags say otherwise.
func DefaultCluster() Cluster {
	return Cluster{
		Builds: defaultBuilds(), Namespace: "sless-system", ServiceAccount: "sless", InternalListen: ":8752",
		PendingTimeout: 10 * time.Minute, Spares: 4,
	}
}

// operator is the checked form of Cluster, connected.
type operator struct {
	Cluster
	config   *rest.Config
	cluster  *kube.Cluster
	reviewer *kube.Reviewer
	registry oci.Registry
	bases    imagebuilder.Bases
	networks []netip.Prefix
	// inside is true for an operator that runs in a pod.
	inside bool
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (c Cluster) connect() (o operator, err error) {
	c.BuildNamespace = cmp.Or(c.BuildNamespace, c.Namespace+"-builds")
	o = operator{Cluster: c, registry: oci.Registry{Prefix: c.Registry, Insecure: c.RegistryInsecure, InsecureHosts: c.InsecureRegistries}}
	if !c.RegistryPublic {
		o.registry.PrivateOn = oci.PublicHosts()
	}
	o.inside = os.Getenv("KUBERNETES_SERVICE_HOST") != "" && c.Kubeconfig == ""
	if err := c.check(); err != nil {
		return o, err
	}
	if err := o.registry.CheckPrefix(); err != nil {
		return o, fmt.Errorf("--registry is %q, but %w", c.Registry, err)
	}
	internal, err := url.Parse(c.InternalURL)
	if err != nil || internal.Scheme != "https" && internal.Scheme != "http" || internal.Host == "" || internal.Path != "" {
		return o, fmt.Errorf("--internal-url is %q, but must be where pods reach --internal-listen, such as https://10.0.0.5:8752", c.InternalURL)
	}
	o.InternalURL = "https://" + net.JoinHostPort(internal.Hostname(), cmp.Or(internal.Port(), defaultPorts[internal.Scheme]))
	o.networks, err = parseClusterNetworks(c.ClusterNetworks)
	if err != nil {
		return o, err
	}
	o.bases, err = imagebuilder.ParseBases(c.BaseImages)
	if err != nil {
		return o, fmt.Errorf("--base-image %w", err)
	}
	o.bases[imagebuilder.Kaniko], o.bases[imagebuilder.Agent] = c.KanikoImage, c.AgentImage
	switch {
	case c.Spares < 0:
		return o, errors.New("--spares must be at least 0")
	case c.Blobs == "":
		return o, errors.New("--blobs is missing: name a bucket as s3://BUCKET/PREFIX, or a folder for a single replica")
	case c.AgentImage == "" && !imagebuilder.CanBeAgent():
		return o, errors.New("this binary cannot run in pods, since it is not a static Linux one: name the operator's image with --agent-image")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	o.config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return o, fmt.Errorf("find the cluster: %w. Name a file with --kubeconfig", err)
	}
	o.cluster, err = kube.Connect(o.config, c.Namespace)
	if err != nil {
		return o, err
	}
	o.registry.Credentials = o.cluster.RegistryCredentials
	o.reviewer, err = kube.NewReviewer(o.config)
	return o, err
}

func (o operator) openBlobs(ctx context.Context) (blob.Store, error) {
	if strings.Contains(o.Blobs, "://") {
		return s3.Open(ctx, o.Blobs)
	}
	return folder.Store(o.Blobs), os.MkdirAll(o.Blobs, 0o700)
}

// Operate runs one replica of the operator until ctx ends.
func Operate(ctx context.Context, c Cluster, api API) error {
	klog.SetSlogLogger(slog.Default())
	ctrllog.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	o, err := c.connect()
	if err != nil {
		return err
	}
	config, err := api.check()
	if err != nil {
		return err
	}
	key, err := o.cluster.OwnSecret(ctx, "sless-signing-key", "key", []byte(rand.Text()+rand.Text()))
	if err != nil {
		return err
	}
	callbacks := &kube.Callbacks{URL: o.InternalURL, Key: key}
	objects, err := kubestore.New(ctx, o.config, kubestore.Options{
		Namespace: o.Namespace, Reserved: []string{o.BuildNamespace}, Key: callbacks.Derive("restored UIDs", nil),
	})
	if err != nil {
		return err
	}
	// The watches and the pods' API outlast the draining of calls.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	group, background := errgroup.WithContext(background)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(background, cancel)
	synced := make(chan struct{})
	group.Go(func() error { return objects.Run(background) })
	group.Go(func() error { return o.cluster.Run(background, func() { close(synced) }) })
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		select {
		case <-synced:
			return objects.Synced(), nil
		default:
			return false, nil
		}
	})
	if err == nil {
		spawn := func(work func(context.Context) error) { group.Go(func() error { return work(background) }) }
		err = o.serve(ctx, config, objects, callbacks, spawn)
	} else {
		err = nil // it was stopped before it began
	}
	stop()
	return errors.Join(err, group.Wait())
}

// spawner runs work until the operator has drained its calls.
type spawner func(work func(context.Context) error)

// serve opens the backends of Kubernetes and serves until ctx ends.
func (o operator) serve(ctx context.Context, config settings, objects *kubestore.Store, callbacks *kube.Callbacks, background spawner) error {
	blobs, err := o.openBlobs(ctx)
	if err != nil {
		return err
	}
	if o.inside { // an operator on a laptop has a folder of its own
		mark := blobmark.Mark{Client: o.cluster, Namespace: o.Namespace, Blobs: blobs, Location: o.Blobs, Abandon: o.AbandonBlobs}
		if err := mark.Check(ctx, objects); err != nil {
			return err
		}
	}
	tokens := auth.Tokens{Store: objects, Now: time.Now}
	if err := o.adminToken(ctx, tokens); err != nil {
		return err
	}
	queue, err := o.remoteQueue(ctx, config.Retention)
	if err != nil {
		return err
	}
	if queue != nil {
		defer queue.Close()
	}
	logs, code := bloblogs.New(blobs), codestore.Store{Blobs: blobs}
	policies, stopPolicies, err := openPolicies(ctx, policy.Config{
		Store: objects, Flags: config.Policy, DirectWrites: true, Key: callbacks.Derive("approval", nil),
	}, blobs)
	if err != nil {
		return err
	}
	defer stopPolicies()
	replicas, routes := &kube.Replicas{Cluster: o.cluster, Self: replicaName()}, routesync.NewLocal()
	inUse := func(ctx context.Context, namespace string) (bool, error) { return runsCode(ctx, objects, namespace) }
	network := o.enforcer(config, policies, inUse)
	namespaces := &kube.Namespaces{
		Cluster: o.cluster, Builds: o.BuildNamespace, Role: o.WorkloadRole, ServiceAccount: o.ServiceAccount,
		InUse: inUse, Confine: network.ConfineCode,
	}
	builder := imagebuilder.New(imagebuilder.Config{
		Cluster: o.cluster, Namespaces: namespaces, Callbacks: callbacks, Code: code, Blobs: blobs, Registry: o.registry, Bases: o.bases,
		Indexes: o.Indexes, MemoryMB: o.BuildMemoryMB, Timeout: o.BuildTimeout, PendingTimeout: o.PendingTimeout,
		Confine: network.ConfineBuilds, Slots: capacity.NewBuildSlots(clusterBuildSlots),
	})
	defer builder.Close()
	executable, err := imagebuilder.ExecutableDigest()
	if err != nil {
		return err
	}
	runner, err := poddriver.New(ctx, poddriver.Config{
		Cluster: o.cluster, Namespaces: namespaces, Replicas: replicas, Callbacks: callbacks, Jobs: objects, Blobs: blobs, Logs: logs,
		Dial: o.dial, PendingTimeout: o.PendingTimeout, Version: hex.EncodeToString(executable[:8]), Spares: o.Spares, Images: builder,
	})
	if err != nil {
		return err
	}
	defer runner.Close()
	publisher, err := o.publisher(ctx, namespaces, builder)
	if err != nil {
		return err
	}
	ofCode := podIdentity(ctx, callbacks, runner, objects, blobs)
	sets := kubesecrets.Sets{Cluster: o.cluster}
	backups := &clusterBackups{
		objects: objects, sets: sets, approvalKey: callbacks.Derive("approval", nil), policies: policies, blobs: blobs, logs: logs, queue: queue,
		volumes: volumes.New(volumes.Config{
			Cluster: o.cluster, Namespaces: namespaces, Callbacks: callbacks, Blobs: blobs, Image: builder.AgentImage, Claim: o.Argo.Claim,
		}),
	}
	s, stop, err := newServices(ctx, backends{
		identity:  ofCode,
		rawStore:  routesync.Store{Store: objects, Replicas: kube.NewRouteSync(replicas, callbacks, routes.Refresh)},
		rawDriver: runner, rawCode: code, tokens: tokens, blobs: blobs, logs: logs, queue: queue, routes: routes,
		images: o.registry, builder: builder, buildSlots: builder.Slots, sweepBuilds: builder.Collect, dns: publisher, policies: policies, enforce: network.Enforce,
		sets: sets, backup: backups.write, restore: backups.restore, mayGet: o.reviewer.MayGet, bases: fmt.Sprint(version.Version, o.bases),
		native:    kubesecrets.Native{Cluster: o.cluster, Role: o.NativeSecretRole, ServiceAccount: o.ServiceAccount},
		newEngine: func(s services) (workflow.Engine, error) { return o.engine(s, namespaces, network, callbacks, logs) },
		lead: func(ctx context.Context, control func(context.Context) error) error {
			return replicas.Lead(ctx, func(ctx context.Context) error {
				leading, ctx := errgroup.WithContext(ctx)
				leading.Go(func() error { return control(ctx) })
				leading.Go(func() error { return namespaces.Maintain(ctx) })
				leading.Go(func() error { runner.KeepSpares(ctx); return nil })
				leading.Go(func() error { network.Run(ctx); return nil })
				leading.Go(func() error { (&janitor{logs: logs, builder: builder}).run(ctx); return nil })
				return leading.Wait()
			})
		},
	}, config)
	if err != nil {
		return err
	}
	defer stop()
	if err := o.openCanary(ctx, callbacks, network, blobs, background); err != nil {
		return err
	}
	if err := o.join(ctx, replicas, callbacks, ofCode.inside, background); err != nil {
		return err
	}
	f, err := config.open(ctx)
	if err != nil {
		return err
	}
	defer f.close()
	return s.serve(ctx, f, func() error {
		slog.Info("serving", "url", f.port.url.String(), "namespace", o.Namespace, "replica", replicas.Self)
		return nil
	})
}

// podIdentity has agents get their code's tokens from the internal port, and pass its requests to the API there.
func podIdentity(ctx context.Context, callbacks *kube.Callbacks, runner *poddriver.Driver, objects store.Store, blobs blob.Store) codeIdentity {
	keys := signing.New(blobs, callbacks.Derive("signing keys", nil))
	callbacks.ServeTokens(issueTokens(keys), keys.Reread)
	return codeIdentity{
		keys: keys, renewTokens: func() {}, inside: newLateHandler(ctx),
		isRunning: func(ctx context.Context, w *v1.Workload) (bool, error) {
			if w.Owner.Kind == v1.KindRun { // Argo makes the pods of steps
				return identity.StepIsRunning(ctx, objects, workflow.NewStore(blobs), w)
			}
			return runner.IsRunning(driver.IDOf(w)), nil
		},
	}
}

// dial connects to a port of a pod. From outside the cluster it goes through the API server.
func (o operator) dial(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	if o.inside {
		return kube.DialDirect(ctx, pod, port)
	}
	return o.cluster.DialForwarded(ctx, pod, port)
}

// join opens the internal port, whose routes must all have been added, and announces this replica to the others.
func (o operator) join(ctx context.Context, replicas *kube.Replicas, callbacks *kube.Callbacks, api *lateHandler, background spawner) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.InternalListen)
	if err != nil {
		return fmt.Errorf("%w: choose another HOST:PORT with --internal-listen", err)
	}
	internal := edge{}.newPort(listener, internalShare)
	internal.Listener, err = callbacks.Secure(internal.Listener)
	if err != nil {
		return errors.Join(fmt.Errorf("make the certificate for --internal-url: %w", err), listener.Close())
	}
	background(func(ctx context.Context) error {
		return serveUntil(ctx, internal, api.before(stall.Guard(callbacks, stall.Limit)))
	})
	replicas.URL = o.replicaURL(listener.Addr())
	if err := replicas.Join(ctx); err != nil {
		return fmt.Errorf("write this replica's Lease: %w", err)
	}
	background(func(ctx context.Context) error { replicas.Run(ctx); return nil })
	return nil
}

func serveUntil(ctx context.Context, p port, handler http.Handler) error {
	web := p.newServer(handler)
	defer context.AfterFunc(ctx, func() { _ = web.Close() })() // an agent asks again
	if err := web.Serve(p); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// replicaURL returns the URL of this replica's own internal API. In a pod, InternalURL names a Service of all replicas.
func (o operator) replicaURL(listening net.Addr) string {
	ip := os.Getenv("POD_IP")
	if !o.inside || ip == "" {
		return o.InternalURL
	}
	return "https://" + net.JoinHostPort(ip, strconv.Itoa(listening.(*net.TCPAddr).Port))
}

// replicaName is the same after a container's restart, so the replica takes over its own Lease at once.
func replicaName() string {
	if pod := os.Getenv("POD_NAME"); pod != "" {
		return kube.Name(pod, pod)
	}
	return kube.Name("outside", rand.Text())
}

// adminToken makes the token in the Secret sless-admin work, so that whoever can read the operator's Secrets can always get back in.
func (o operator) adminToken(ctx context.Context, tokens auth.Tokens) error {
	secret, err := o.cluster.OwnSecret(ctx, "sless-admin", "token", []byte(auth.NewSecret()))
	if err != nil {
		return err
	}
	if err := tokens.InstallAdmin(ctx, strings.TrimSpace(string(secret))); err != nil {
		return fmt.Errorf("the Secret sless-admin: %w", err)
	}
	return nil
}
