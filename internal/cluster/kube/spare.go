package kube

import (
	"context"
	"math"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/cluster/podapi"
)

// SpareLabel is on the Job of a spare, and on its pod until that is claimed. Its value names the spare's kind.
const SpareLabel = Prefix + "spare"

const (
	// unpackerMB is the request of the container that writes a spare's code.
	unpackerMB = 32
	// spareRemains is how many seconds Kubernetes keeps a spare that has ended, if no operator removes it.
	spareRemains = 3600
)

// SpareJob returns a Job whose pod waits to be sent its code. It is Ready once it can take that.
func (p Pod) SpareJob(namespace string) *batchv1.Job {
	job := p.Job(namespace)
	job.Spec.TTLSecondsAfterFinished = new(int32(spareRemains))
	job.Spec.Template.Annotations = map[string]string{safeToEvict: "true"}
	spec := &job.Spec.Template.Spec
	const volume = "code"
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(Mebibytes(2 * podapi.MaxUnpackedMB))}, // small files take whole blocks
	}})
	code := &spec.Containers[0]
	unpacker := corev1.Container{
		Name: podapi.UnpackCode, Image: code.Image, ImagePullPolicy: code.ImagePullPolicy,
		Command: code.Command, Args: []string{podapi.UnpackCode}, RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		VolumeMounts: []corev1.VolumeMount{{Name: volume, MountPath: podapi.UnpackedDir}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: Cores(defaultCPU), corev1.ResourceMemory: Mebibytes(unpackerMB)},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: Mebibytes(podapi.OverheadMB)},
		},
		SecurityContext: code.SecurityContext, TerminationMessagePolicy: code.TerminationMessagePolicy,
	}
	spec.InitContainers = append(spec.InitContainers, unpacker)
	code.VolumeMounts = append(code.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: podapi.UnpackedDir, ReadOnly: true})
	for _, dir := range podapi.CodeDirs() {
		code.VolumeMounts = append(code.VolumeMounts, corev1.VolumeMount{
			Name: volume, MountPath: dir, SubPath: strings.TrimPrefix(dir, "/"), ReadOnly: true,
		})
	}
	code.StartupProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(podapi.SparePort)}},
		PeriodSeconds: 1, FailureThreshold: math.MaxInt32,
	}
	return job
}

// HasQuota reports whether a Kubernetes namespace has a ResourceQuota.
func (c *Cluster) HasQuota(ctx context.Context, namespace string) (bool, error) {
	var quotas corev1.ResourceQuotaList
	err := c.List(ctx, &quotas, client.InNamespace(namespace))
	return len(quotas.Items) > 0, err
}
