package kube

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"sless/internal/backend/driver"
	"sless/internal/cluster/podapi"
)

const secretsVolume = "secrets"

// valuesOf names the Kubernetes Secret with a workload's secrets. It is separate from the spec's, so that each can hold 1 MiB.
func valuesOf(namespace, workload string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: workload + "-secrets"}}
}

// mountSecrets mounts each file by itself, so that it hides no other file. Only keys and paths reach the pod's spec.
func (p Pod) mountSecrets(spec *corev1.PodSpec, container *corev1.Container) {
	data, fileKeys := podapi.PackSecrets(p.Secrets)
	if len(data) == 0 {
		return
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: secretsVolume, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: valuesOf("", p.Name).Name, DefaultMode: new(int32(0o444))},
	}})
	values := corev1.VolumeMount{Name: secretsVolume, MountPath: podapi.SecretsDir, ReadOnly: true}
	container.VolumeMounts = append(container.VolumeMounts, values)
	if len(fileKeys) == 0 {
		return
	}
	// The files of a Secret belong to root, and programs such as libpq and ssh refuse a key that others may read. So the code gets copies.
	copies := corev1.VolumeMount{Name: "secret-files", MountPath: podapi.SecretFilesDir}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: copies.Name, VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory},
	}})
	spec.InitContainers = append(spec.InitContainers, corev1.Container{
		Name: copies.Name, Image: container.Image, ImagePullPolicy: container.ImagePullPolicy,
		Command: container.Command, Args: []string{podapi.CopySecretFiles}, VolumeMounts: []corev1.VolumeMount{values, copies},
		Resources: *container.Resources.DeepCopy(), SecurityContext: container.SecurityContext,
		TerminationMessagePolicy: container.TerminationMessagePolicy,
	})
	for _, path := range slices.Sorted(maps.Keys(fileKeys)) {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{
			Name: copies.Name, MountPath: path, SubPath: fileKeys[path], ReadOnly: true,
		})
	}
}

// StoredSpec returns what a workload's pod would find mounted: the spec as JSON, and the data of its secrets if it has any.
func (c *Cluster) StoredSpec(ctx context.Context, workload client.ObjectKey, pod corev1.PodSpec) (spec []byte, secrets map[string][]byte, _ error) {
	var stored, values corev1.Secret
	err := c.Get(ctx, workload, &stored)
	if err == nil && slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == secretsVolume }) {
		err = c.Get(ctx, client.ObjectKeyFromObject(valuesOf(workload.Namespace, workload.Name)), &values)
	}
	return stored.Data[podapi.SpecKey], values.Data, err
}

// PutSecrets stores the secrets of the Pod that has the given name, if it has any. They are deleted with owner. PutSpec calls it.
func (c *Cluster) PutSecrets(ctx context.Context, owner client.Object, name string, secrets driver.Secrets) error {
	data, _ := podapi.PackSecrets(secrets)
	if len(data) == 0 {
		return nil
	}
	native := valuesOf(owner.GetNamespace(), name)
	_, err := controllerutil.CreateOrUpdate(ctx, c, native, func() error {
		native.Data = data
		return c.Own(owner, native)
	})
	return err
}
