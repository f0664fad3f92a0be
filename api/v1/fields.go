package v1

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Field describes one JSON field of an API type, for schemas and messages.
// +kubebuilder:object:generate=false
type Field struct {
	// Name is the field's name in JSON.
	Name string
	// Doc is the field's comment.
	Doc string
	// Index leads from the struct to the field, for reflect.Value.FieldByIndex.
	Index []int
	// Type is the field's Go type.
	Type reflect.Type
	// Optional is false for a field that is always written.
	Optional bool
}

// Fields lists the JSON fields of a struct type, or of a pointer to one,
// with those of embedded structs in their place.
func Fields(t reflect.Type) []Field {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	fields, known := knownFields.Load(t)
	if !known {
		fields, _ = knownFields.LoadOrStore(t, findFields(t))
	}
	return slices.Clone(fields.([]Field))
}

// knownFields caches findFields, since every request's body is checked against the fields.
var knownFields sync.Map

func findFields(t reflect.Type) []Field {
	var fields []Field
	for i := range t.NumField() {
		f := t.Field(i)
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "":
			for _, inner := range Fields(f.Type) {
				inner.Index = append([]int{i}, inner.Index...)
				fields = append(fields, inner)
			}
		case name != "" && name != "-":
			fields = append(fields, Field{
				Name: name, Doc: fieldDoc(t.Name() + "." + f.Name), Index: []int{i}, Type: f.Type, Optional: options != "",
			})
		}
	}
	return fields
}
