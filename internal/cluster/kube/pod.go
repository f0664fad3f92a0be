package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"runtime"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "sless/api/v1"
	"sless/internal/backend/driver"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/sandbox"
)

// Pod describes a pod. Every pod that sless makes comes from here, so that all kinds of
// workload get the same credentials and the same restrictions.
type Pod struct {
	// Name is that of the workload, and of the Secret with its podapi.Spec.
	Name   string
	Labels map[string]string
	// Image has the agent in it.
	Image string
	// MemoryMB is the handler's or the build's. The agent's is added.
	MemoryMB int
	// CPU is the request in cores, or 0 for the default. CPULimit is what Cluster.CPULimit returns.
	CPU, CPULimit float64
	// Profile may be nil.
	Profile *v1.ProfileSpec
	// Grace is the time from being told to stop to being killed.
	Grace time.Duration
	// Secrets gives the pod its mounts. PutSpec stores their values.
	Secrets driver.Secrets
	// DNS is what Cluster.PodDNS returns, for a pod that runs a namespace's code.
	DNS *corev1.PodDNSConfig
	// Build adds the volume of a build.
	Build bool
	// Root lets the pod run as root and write to its root file system, which only the level baseline admits.
	Root bool
}

// defaultCPU is small so that many idle instances fit on a node. There is no limit, so a busy one takes what is free.
const defaultCPU = 0.02

// Cores returns an amount of CPU.
func Cores(cores float64) resource.Quantity {
	return *resource.NewMilliQuantity(int64(math.Round(cores*1000)), resource.DecimalSI)
}

// Mebibytes returns an amount of memory.
func Mebibytes(mb int) resource.Quantity {
	return *resource.NewQuantity(int64(mb)<<20, resource.BinarySI)
}

// Template returns the pod's template. Its user comes from the image, or from OpenShift.
func (p Pod) Template() corev1.PodTemplateSpec {
	security := &corev1.SecurityContext{
		RunAsGroup:   new(int64(65532)), // the kubelet takes only the user from an image
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if p.Root {
		security = &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))}
	}
	container := corev1.Container{
		Name: "sless", Image: p.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{podapi.AgentPath},
		Env: []corev1.EnvVar{{
			Name:      podapi.PodVariable,
			ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}},
		}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: Cores(cmp.Or(p.CPU, defaultCPU)), corev1.ResourceMemory: Mebibytes(p.MemoryMB)},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: Mebibytes(p.MemoryMB + podapi.OverheadMB)},
		},
		SecurityContext: security, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if p.CPULimit > 0 {
		container.Resources.Limits[corev1.ResourceCPU] = Cores(max(p.CPULimit, p.CPU, defaultCPU))
	}
	spec := corev1.PodSpec{
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		TerminationGracePeriodSeconds: new(int64(p.Grace.Seconds())),
		ImagePullSecrets:              []corev1.LocalObjectReference{{Name: PullSecret}},
		SecurityContext: &corev1.PodSecurityContext{
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// The agent is the operator's own binary.
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH},
	}
	SetDNS(&spec, p.DNS)
	mount := func(name, path string, source corev1.VolumeSource) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
	mount("orders", podapi.SpecDir, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: p.Name}})
	if p.Build {
		mount("build", podapi.BuildDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	}
	if !p.Root { // a Dockerfile's /tmp is part of its image
		mount("tmp", "/tmp", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{
			Medium: corev1.StorageMediumMemory, SizeLimit: new(Mebibytes(p.MemoryMB / 2)),
		}})
	}
	p.mountSecrets(&spec, &container)
	spec.Containers = []corev1.Container{container}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: spec}
	applyProfile(&template, p.Profile)
	return template
}

// Job returns a Job that starts the pod once, and never another in its place.
func (p Pod) Job(namespace string) *batchv1.Job {
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: p.Name, Labels: p.Labels},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), PodReplacementPolicy: new(batchv1.Failed), Template: p.Template()},
	}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job.Spec.Template.Annotations = merged(Undisturbed(), job.Spec.Template.Annotations)
	return job
}

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// Undisturbed returns the annotations that keep autoscalers from evicting a pod whose work would be lost.
func Undisturbed() map[string]string {
	return map[string]string{safeToEvict: "false", "karpenter.sh/do-not-disrupt": "true"}
}

// AssignsUsers reports whether the pods of a namespace must run as the users that OpenShift chooses.
func AssignsUsers(namespace *corev1.Namespace) bool {
	return namespace.Annotations["openshift.io/sa.scc.uid-range"] != ""
}

// OwnVolumes runs all containers of a pod as the code's user, and lets that write to the pod's volumes.
func OwnVolumes(security *corev1.PodSecurityContext) {
	id := new(int64(sandbox.UID))
	security.RunAsUser, security.RunAsGroup, security.FSGroup = id, id, id
	security.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
}

// LeaveLostNodes has a replaceable pod evicted 10 seconds after its node is lost, instead of five minutes later.
func LeaveLostNodes(spec *corev1.PodSpec) {
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(10)),
		})
	}
}

// PutSpec stores the Secret of a workload, which owns it once it exists.
func (c *Cluster) PutSpec(ctx context.Context, workload client.Object, spec podapi.Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := c.PutSecrets(ctx, workload, workload.GetName(), spec.Secrets); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: workload.GetNamespace(), Name: workload.GetName()}}
	_, err = controllerutil.CreateOrUpdate(ctx, c, secret, func() error {
		secret.Data = map[string][]byte{podapi.SpecKey: data}
		return c.Own(workload, secret)
	})
	return err
}

// Own gives an object a workload's labels and, if the workload exists, makes it the object's owner.
func (c *Cluster) Own(workload, obj client.Object) error {
	AddLabels(obj, workload.GetLabels())
	if workload.GetUID() == "" {
		return nil
	}
	return controllerutil.SetOwnerReference(workload, obj, c.Scheme())
}

// StartJob makes a Job and its Secret, unless they exist. The Secret comes first, so that no pod ever waits for it.
func (c *Cluster) StartJob(ctx context.Context, job *batchv1.Job, spec podapi.Spec) error {
	if err := c.PutSpec(ctx, job, spec); err != nil {
		return err
	}
	if err := c.Create(ctx, job); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	return c.PutSpec(ctx, job, spec)
}

// RemoveJob undoes StartJob, or any part of it.
func (c *Cluster) RemoveJob(ctx context.Context, key client.ObjectKey) error {
	meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	return c.Remove(ctx, valuesOf(key.Namespace, key.Name), &corev1.Secret{ObjectMeta: meta}, &batchv1.Job{ObjectMeta: meta})
}
