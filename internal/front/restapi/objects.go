package restapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "sless/api/v1"
	"sless/internal/backend/store"
	"sless/internal/front/problem"
	"sless/internal/spec/admit"
)

const (
	maxWait = time.Hour
	// deleteWait is how long a delete waits for its object to be gone, so that the name can be used at once.
	deleteWait = 30 * time.Second
)

// decode reads the object of a create or a replace, with its defaults filled in and its rules checked.
func (s *server) decode(w http.ResponseWriter, r *request) (v1.Object, error) {
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	obj, subject := r.key.Kind.New(), r.key.Kind.Singular()
	if r.key.Name != "" {
		subject = r.key.String()
	}
	if err := admit.DecodeFlat(subject, body, obj); err != nil {
		return nil, err
	}
	if r.key.Kind.IsGlobal() && obj.GetNamespace() != "" {
		return nil, problem.New(v1.ReasonInvalid, "%s belongs to the whole installation: remove its namespace", subject)
	}
	for _, field := range [][3]string{{"namespace", obj.GetNamespace(), r.key.Namespace}, {"name", obj.GetName(), r.key.Name}} {
		if inBody, inPath := field[1], field[2]; inBody != "" && inPath != "" && inBody != inPath {
			return nil, problem.New(v1.ReasonInvalid,
				"the body has the %s %.70q, but the path has %.70q: make them agree", field[0], inBody, inPath)
		}
	}
	obj.SetNamespace(r.key.Namespace)
	if r.key.Name != "" {
		obj.SetName(r.key.Name)
	}
	r.written.Name = obj.GetName() // so that the audit log has the name even if the request is refused
	if err := admit.Object(obj); err != nil {
		return nil, err
	}
	if runnable, ok := obj.(v1.Runnable); ok && runnable.GetProgram().Code != "" {
		return obj, s.Code.Check(r.Context(), r.key.Namespace, runnable.GetProgram().Code)
	}
	return obj, nil
}

// checkWrite makes the checks that depend on the caller or on what is stored. before is nil for a new object.
func (s *server) checkWrite(r *request, obj, before v1.Object) error {
	if err := s.admitReach(r, obj, before); err != nil {
		return err
	}
	return s.checkZone(r, obj, before)
}

// replyObject first syncs the gateway, so that the caller's next call sees the state that the reply shows.
func (s *server) replyObject(w http.ResponseWriter, r *request, status int, obj v1.Object) error {
	if err := s.Gateway.Sync(r.Context(), obj.ObjectKey()); err != nil {
		return err
	}
	return reply(w, status, flat{obj})
}

func (s *server) create(w http.ResponseWriter, r *request) error {
	obj, err := s.decode(w, r)
	if err != nil {
		return err
	}
	if secret, ok := obj.(*v1.Secret); ok {
		return s.declareSecret(w, r, secret)
	}
	return s.insert(w, r, obj)
}

func (s *server) insert(w http.ResponseWriter, r *request, obj v1.Object) error {
	if err := s.checkWrite(r, obj, nil); err != nil {
		return err
	}
	addFinalizer(obj)
	if err := s.Store.Create(r.Context(), obj); err != nil {
		return err
	}
	return s.replyObject(w, r, http.StatusCreated, obj)
}

// addFinalizer gives a new object of the kinds that come in thousands the finalizer that its controller would add. That saves a write.
func addFinalizer(obj v1.Object) {
	switch obj.(type) {
	case *v1.DNSRecord, *v1.Function:
		obj.SetFinalizers([]string{v1.CleanupFinalizer})
	}
}

func (s *server) put(w http.ResponseWriter, r *request) error {
	obj, err := s.decode(w, r)
	if err != nil {
		return err
	}
	if secret, ok := obj.(*v1.Secret); ok {
		return s.declareSecret(w, r, secret)
	}
	for {
		err := s.change(w, r, func(stored v1.Object) error {
			if err := checkVersion(r.key, obj, stored); err != nil {
				return err
			}
			if err := s.checkWrite(r, obj, stored); err != nil {
				return err
			}
			replaceDeclared(stored, obj)
			return nil
		})
		// A body that names a version or a UID is meant for an object that exists.
		if !errors.Is(err, store.ErrNotFound) || obj.GetResourceVersion() != "" || obj.GetUID() != "" {
			return err
		}
		if err := s.insert(w, r, obj); !errors.Is(err, store.ErrExists) {
			return err
		}
	}
}

// change edits a stored object and replies with it.
func (s *server) change(w http.ResponseWriter, r *request, edit func(stored v1.Object) error) error {
	obj, err := store.Modify(r.Context(), s.Store, r.key, s.Store.Update, func(stored v1.Object) (bool, error) {
		if stored.GetDeletionTimestamp() != nil {
			return false, problem.New(v1.ReasonConflict, "%s is being deleted: wait until it is gone", r.key)
		}
		before := stored.DeepCopyObject().(v1.Object)
		if err := edit(stored); err != nil {
			return false, err
		}
		retryIfUnchanged(before, stored)
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.replyObject(w, r, http.StatusOK, s.awaitRequest(r, obj))
}

func (s *server) get(w http.ResponseWriter, r *request) error {
	seconds := 0.0
	if text := r.URL.Query().Get("wait"); text != "" {
		var err error
		seconds, err = strconv.ParseFloat(text, 64)
		if err != nil || !(seconds >= 0) {
			return problem.New(v1.ReasonBadRequest, "wait is %.30q, but must be a number of seconds", text)
		}
	}
	obj, err := s.await(r, time.Duration(min(seconds, maxWait.Seconds())*float64(time.Second)), func(obj v1.Object) bool {
		return obj == nil || v1.Settled(obj)
	})
	if err != nil {
		return err
	}
	if obj == nil {
		return store.Error(r.key, store.ErrNotFound)
	}
	if err := s.fillSteps(r, obj); err != nil {
		return err
	}
	return s.replyObject(w, r, http.StatusOK, obj)
}

// await returns the request's object, or nil if there is none, as soon as done accepts it or time is up.
func (s *server) await(r *request, limit time.Duration, done func(v1.Object) bool) (v1.Object, error) {
	ctx, cancel := s.longRequest(r)
	defer cancel()
	ctx, cancelTimeout := context.WithTimeout(ctx, limit)
	defer cancelTimeout()
	obj, err := store.Await(ctx, s.Store, r.key, done)
	if err != nil && errors.Is(err, ctx.Err()) {
		return obj, nil
	}
	return obj, err
}

type page[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue,omitempty"`
}

// count reads a parameter that is a whole number of at least 0.
func count(r *request, name string, otherwise int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, problem.New(v1.ReasonBadRequest, "%s is %.30q, but must be a whole number of at least 0", name, text)
	}
	return n, nil
}

func (s *server) delete(w http.ResponseWriter, r *request) error {
	uid := types.UID(r.URL.Query().Get("uid"))
	if err := s.Store.Delete(r.Context(), r.key, uid); errors.Is(err, store.ErrConflict) {
		return problem.New(v1.ReasonConflict, "%s has another UID: the object that was meant is gone already", r.key)
	} else if err != nil {
		return err
	}
	gone := func(obj v1.Object) bool { return obj == nil || obj.GetDeletionTimestamp() == nil }
	obj, err := s.await(r, deleteWait, gone)
	err = errors.Join(err, s.Gateway.Sync(r.Context(), r.key))
	if err != nil {
		return err
	}
	if gone(obj) {
		w.WriteHeader(http.StatusNoContent)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}
