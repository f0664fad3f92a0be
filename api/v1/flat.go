package v1

import (
	"encoding/json"
	"reflect"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FlatMeta is the metadata in a REST body, where it is at the same level as the fields of the spec and the status.
// +kubebuilder:object:generate=false
type FlatMeta struct {
	// A lower-case DNS label of up to 63 characters.
	Name string `json:"name,omitempty"`
	// A lower-case DNS label of up to 54 characters. A namespace exists from its first use.
	Namespace string `json:"namespace,omitempty"`
	// A unique id. An object that is deleted and created again gets a new one.
	UID types.UID `json:"uid,omitempty"`
	// Changes with every write. A replace that sends a stale one is refused.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Rises with every change of the spec.
	Generation int64 `json:"generation,omitempty"`
	// When the object was created.
	CreationTimestamp metav1.Time `json:"creationTimestamp,omitzero"`
	// Set while the object is being deleted.
	DeletionTimestamp *metav1.Time `json:"deletionTimestamp,omitempty"`
	// Labels, as in Kubernetes.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations, as in Kubernetes.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// MarshalFlat returns the object as a REST body.
func MarshalFlat(obj Object) ([]byte, error) {
	spec, status := obj.Parts()
	meta := FlatMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), Generation: obj.GetGeneration(),
		CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		Labels: obj.GetLabels(), Annotations: obj.GetAnnotations(),
	}
	body := []byte{'{'}
	for _, part := range []any{meta, spec, status} {
		data, err := json.Marshal(part)
		if err != nil {
			return nil, err
		}
		members := data[1 : len(data)-1]
		if len(body) > 1 && len(members) > 0 {
			body = append(body, ',')
		}
		body = append(body, members...)
	}
	return append(body, '}'), nil
}

// UnmarshalFlat fills an empty object from a REST body. It ignores unknown
// fields, so that a client can read the replies of a newer server.
func UnmarshalFlat(body []byte, obj Object) error {
	var meta FlatMeta
	spec, status := obj.Parts()
	if err := unmarshalParts(body, &meta, spec, status); err != nil {
		return err
	}
	obj.SetName(meta.Name)
	obj.SetNamespace(meta.Namespace)
	obj.SetUID(meta.UID)
	obj.SetResourceVersion(meta.ResourceVersion)
	obj.SetGeneration(meta.Generation)
	obj.SetCreationTimestamp(meta.CreationTimestamp)
	obj.SetDeletionTimestamp(meta.DeletionTimestamp)
	obj.SetLabels(meta.Labels)
	obj.SetAnnotations(meta.Annotations)
	return nil
}

// flatLayout is a struct type with the fields of a kind's metadata, spec and status side by side.
type flatLayout struct {
	joined reflect.Type
	parts  [][]Field
}

// flatLayouts holds a flatLayout for each type of spec.
var flatLayouts sync.Map

func layoutOf(meta *FlatMeta, spec, status any) flatLayout {
	if known, ok := flatLayouts.Load(reflect.TypeOf(spec)); ok {
		return known.(flatLayout)
	}
	var layout flatLayout
	var joined []reflect.StructField
	for _, part := range []any{meta, spec, status} {
		t := reflect.TypeOf(part).Elem()
		fields := Fields(t)
		for _, f := range fields {
			joined = append(joined, reflect.StructField{Name: "F" + strconv.Itoa(len(joined)), Type: f.Type, Tag: t.FieldByIndex(f.Index).Tag})
		}
		layout.parts = append(layout.parts, fields)
	}
	layout.joined = reflect.StructOf(joined)
	flatLayouts.Store(reflect.TypeOf(spec), layout)
	return layout
}

// unmarshalParts parses the body once for all three parts.
func unmarshalParts(body []byte, meta *FlatMeta, spec, status any) error {
	layout := layoutOf(meta, spec, status)
	joined := reflect.New(layout.joined)
	if err := json.Unmarshal(body, joined.Interface()); err != nil {
		return err
	}
	next := 0
	for i, part := range []any{meta, spec, status} {
		for _, f := range layout.parts[i] {
			reflect.ValueOf(part).Elem().FieldByIndex(f.Index).Set(joined.Elem().Field(next))
			next++
		}
	}
	return nil
}
