package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	v1 "sless/api/v1"
)

// object sends an object, if in is not nil, and returns the one in the reply.
func (c *Client) object(ctx context.Context, method, path string, kind v1.Kind, in v1.Object) (_ v1.Object, err error) {
	var body []byte
	if in != nil {
		declared := in.ObjectKey().New()
		v1.CopyDeclared(declared, in)
		declared.SetUID(in.GetUID())
		declared.SetResourceVersion(in.GetResourceVersion())
		body, err = v1.MarshalFlat(declared)
		if err != nil {
			return nil, err
		}
	}
	body, err = c.exchange(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	out := kind.New()
	err = v1.UnmarshalFlat(body, out)
	if err == nil && out.GetUID() == "" {
		if kind == v1.KindPolicy && out.GetName() != "" {
			return nil, noPolicy(out.ObjectKey())
		}
		err = errors.New("it holds no object")
	}
	if err != nil {
		return nil, c.checkDecoded(err)
	}
	return out, nil
}

// Create stores a new object, which must have its namespace set. A name that is taken gives status 409.
func (c *Client) Create(ctx context.Context, obj v1.Object) (v1.Object, error) {
	if policy, ok := obj.(*v1.Policy); ok {
		return c.createPolicy(ctx, policy)
	}
	key := obj.ObjectKey()
	return c.object(ctx, http.MethodPost, kindPath(key.Kind, key.Namespace), key.Kind, obj)
}

// Put creates or replaces an object. If obj has a resourceVersion or a UID, the stored object must have the same.
func (c *Client) Put(ctx context.Context, obj v1.Object) (v1.Object, error) {
	key := obj.ObjectKey()
	return c.object(ctx, http.MethodPut, objectPath(key), key.Kind, obj)
}

// Get reads an object.
func (c *Client) Get(ctx context.Context, key v1.Key) (v1.Object, error) {
	return c.object(ctx, http.MethodGet, objectPath(key), key.Kind, nil)
}

// List returns all objects of a kind in a namespace, in the order of their names.
func (c *Client) List(ctx context.Context, kind v1.Kind, namespace string) ([]v1.Object, error) {
	if kind == v1.KindPolicy {
		return c.listPolicy(ctx, namespace)
	}
	var pages [][]v1.Object
	var decoding errgroup.Group // a page is decoded while the server reads the next
	decoding.SetLimit(1)
	err := c.eachPage(ctx, kindPath(kind, namespace), func(items []json.RawMessage) {
		objects := make([]v1.Object, len(items))
		pages = append(pages, objects)
		decoding.Go(func() error {
			for i, item := range items {
				objects[i] = kind.New()
				if err := v1.UnmarshalFlat(item, objects[i]); err != nil {
					return c.checkDecoded(err)
				}
			}
			return nil
		})
	})
	if err := cmp.Or(decoding.Wait(), err); err != nil {
		return nil, err
	}
	return slices.Concat(pages...), nil
}

func (c *Client) eachPage(ctx context.Context, path string, use func(items []json.RawMessage)) error {
	for next := ""; ; {
		var page struct {
			Items    []json.RawMessage
			Continue string
		}
		if err := c.exchangeJSON(ctx, http.MethodGet, path+"?limit=500&continue="+url.QueryEscape(next), nil, &page); err != nil {
			return err
		}
		use(page.Items)
		next = page.Continue
		if next == "" {
			return nil
		}
	}
}

// Delete deletes an object and returns when it is gone. With a uid, another object of that name gives status 409.
func (c *Client) Delete(ctx context.Context, key v1.Key, uid types.UID) error {
	if _, err := c.exchange(ctx, http.MethodDelete, objectPath(key)+"?uid="+url.QueryEscape(string(uid)), nil); err != nil {
		return err
	}
	for {
		obj, err := c.poll(ctx, key, 10*time.Second)
		if IsNotFound(err) || err == nil && obj.GetDeletionTimestamp() == nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *Client) poll(ctx context.Context, key v1.Key, wait time.Duration) (v1.Object, error) {
	return c.object(ctx, http.MethodGet, fmt.Sprintf("%s?wait=%g", objectPath(key), wait.Seconds()), key.Kind, nil)
}

// restartGrace is how long Wait keeps trying a server that does not answer.
const restartGrace = 30 * time.Second

// Wait returns an object once its current spec has settled, which includes the
// phase Failed. It waits through a restart of the server. progress, which may be
// nil, gets the object about once a second. With an error, it returns the last state that it saw.
func (c *Client) Wait(ctx context.Context, obj v1.Object, progress func(v1.Object)) (v1.Object, error) {
	for answered := time.Now(); !v1.Settled(obj); {
		if progress != nil {
			progress(obj)
		}
		asked := time.Now()
		now, err := c.poll(ctx, obj.ObjectKey(), time.Second)
		switch {
		case IsNotFound(err) || err == nil && now.GetUID() != obj.GetUID():
			gone := v1.NewProblem(http.StatusNotFound, "%s was deleted before it settled", obj.ObjectKey())
			gone.Reason = v1.ReasonNotFound
			return obj, gone
		case err == nil:
			obj, answered = now, time.Now()
		case !errors.Is(err, ErrUnreachable) || time.Since(answered) > restartGrace:
			return obj, err
		}
		if v1.Settled(obj) {
			break
		}
		select { // a server that is down or shutting down answers at once
		case <-time.After(200*time.Millisecond - time.Since(asked)):
		case <-ctx.Done():
			return obj, ctx.Err()
		}
	}
	return obj, nil
}
