package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/cors"

	v1 "sless/api/v1"
	"sless/internal/observe/accesslog"
	"sless/internal/spec/httproute"
)

// maxTriggerWait is how long a request waits for the controller to check a new or changed trigger.
const maxTriggerWait = 10 * time.Second

// routeState says whether a route serves. Of the triggers that share a URL, the highest state counts.
type routeState int

const (
	// inactive is a trigger that has Failed or waits for room in a quota, or no trigger at all.
	inactive routeState = iota
	// unchecked is a trigger that the controller has yet to accept or refuse.
	unchecked
	active
)

func stateOf(t *v1.Trigger) routeState {
	switch {
	case t.Status.Reason() == v1.ReasonQuotaExceeded:
		return inactive
	case t.Status.ObservedGeneration != t.Generation:
		return unchecked
	case t.Status.Active:
		return active
	case t.Status.Phase == v1.Failed:
		return inactive
	}
	return unchecked // it is Pending, and becomes active as soon as the controller sees its function
}

// route is an enabled http trigger, or the sum of those that share a URL.
type route struct {
	state      routeState
	function   v1.Key
	needsToken bool
	// guards holds those of the triggers that check a JWT or have a rate limit.
	guards []*guard
	// host is the one that the trigger names. holdsHost is true if it is enabled and has been granted that.
	host      string
	holdsHost bool
	// isRoute is true if the trigger takes only some of its host's requests. selector is nil without a host.
	isRoute bool
	*selector
	// name is the trigger's name, and cors is nil unless the trigger has a CORS policy.
	name string
	cors *cors.Cors
	// payloadVersion is empty unless the trigger names one.
	payloadVersion string
}

// match is the route of one request.
type match struct {
	route
	// base is the path of the function's URL, and path is the rest. Both are escaped as they were sent.
	base, path string
	// params is nil unless the trigger has a path, and miss unless the host has no route for the request.
	params map[string]string
	miss   *routeMiss
	// changed is closed at the next change of any route.
	changed <-chan struct{}
}

// routes finds the function of a request.
type routes struct {
	mu         sync.RWMutex
	byTrigger  map[v1.Key]route
	byFunction map[v1.Key]map[v1.Key]route
	// named holds the triggers that name each host, and byHost the routes of those hosts that have been granted.
	named   map[string]map[v1.Key]route
	byHost  map[string]*hostRoutes
	changed chan struct{}
	access  *accesslog.Log
}

func newRoutes() *routes {
	return &routes{
		byTrigger: map[v1.Key]route{}, byFunction: map[v1.Key]map[v1.Key]route{},
		named: map[string]map[v1.Key]route{}, byHost: map[string]*hostRoutes{}, changed: make(chan struct{}),
	}
}

// set records the state of a trigger, which is nil if it is gone.
func (rs *routes) set(key v1.Key, t *v1.Trigger) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	close(rs.changed)
	rs.changed = make(chan struct{})
	old := rs.byTrigger[key]
	delete(rs.byTrigger, key)
	removeFrom(rs.byFunction, old.function, key)
	removeFrom(rs.named, old.host, key)
	if t != nil && t.Spec.Type == v1.TriggerHTTP {
		r := newRoute(t, old.guards)
		rs.byTrigger[key] = r
		if t.Spec.IsEnabled() {
			addTo(rs.byFunction, r.function, key, r)
		}
		if r.host != "" {
			addTo(rs.named, r.host, key, r)
			rs.rebuild(r.host)
		}
	}
	if old.host != rs.byTrigger[key].host {
		rs.rebuild(old.host)
	}
}

// newRoute keeps what the trigger's earlier guards have counted.
func newRoute(t *v1.Trigger, earlier []*guard) route {
	s := &t.Spec
	r := route{
		function: t.FunctionKey(), name: t.Name, cors: newCORS(s.CORS), payloadVersion: s.PayloadVersion, isRoute: s.IsRoute(),
		guards: newGuards(s, earlier),
	}
	// What is invalid, as from kubectl, requires a token.
	r.needsToken = s.Auth != v1.AuthNone && s.Auth != "" && (s.Auth != v1.AuthJWT || s.JWT == nil)
	if s.IsEnabled() {
		r.state, r.holdsHost = stateOf(t), s.Host == t.Status.GrantedHost
	}
	if pattern, err := httproute.Parse(s.Path); err == nil && s.Host != "" {
		r.host, r.selector = s.Host, &selector{s.Path, pattern, s.Methods}
	}
	return r
}

// rebuild needs rs.mu.
func (rs *routes) rebuild(host string) {
	before, now := rs.byHost[host], newHostRoutes(rs.named[host])
	switch {
	case now == nil:
		delete(rs.byHost, host)
		return
	case before != nil && before.namespace == now.namespace:
		now.access = before.access
	default:
		now.access = rs.access.Buffer(now.namespace)
	}
	rs.byHost[host] = now
}

func addTo[K comparable](index map[K]map[v1.Key]route, group K, trigger v1.Key, r route) {
	if index[group] == nil {
		index[group] = map[v1.Key]route{}
	}
	index[group][trigger] = r
}

func removeFrom[K comparable](index map[K]map[v1.Key]route, group K, trigger v1.Key) {
	delete(index[group], trigger)
	if len(index[group]) == 0 {
		delete(index, group)
	}
}

// match returns the request's route, and false if the request is not meant for a function.
func (rs *routes) match(r *http.Request) (match, bool) {
	path := sentPath(r)
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if host := rs.hostOf(r); host != nil {
		m := match{path: path, changed: rs.changed}
		host.match(r, &m)
		return m, true
	}
	function, rest, ok := cutFunction(path)
	if !ok {
		return match{}, false
	}
	return match{
		route:   rs.shared(function, r),
		base:    path[:min(len(path), len(v1.FunctionPath)+len(function.Namespace)+1+len(function.Name))],
		path:    "/" + rest,
		changed: rs.changed,
	}, true
}

// functionOf returns the function that a request is meant for, or the zero key. It is quicker than match, which may still refuse the request.
func (rs *routes) functionOf(r *http.Request) (function v1.Key) {
	rs.mu.RLock()
	defer rs.mu.RUnlock()
	if host := rs.hostOf(r); host == nil {
		function, _, _ = cutFunction(sentPath(r))
	} else if found := host.find(r.Method, httproute.Split(sentPath(r))); found != nil {
		function = found.function
	}
	return function
}

// hostOf returns nil unless the request's host has routes. It needs rs.mu.
func (rs *routes) hostOf(r *http.Request) *hostRoutes {
	if len(rs.byHost) == 0 {
		return nil
	}
	return rs.byHost[nameOf(r.Host)]
}

// sentPath is needed since EscapedPath alone would turn %2F into a slash if the path also held a character that should have been escaped.
func sentPath(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.EscapedPath()) }

// cutFunction returns the function whose plain URL a path begins with, and what follows the next slash.
func cutFunction(path string) (function v1.Key, rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, v1.FunctionPath)
	if !ok {
		return v1.Key{}, "", false
	}
	namespace, rest, _ := strings.Cut(rest, "/")
	name, rest, _ := strings.Cut(rest, "/")
	return v1.Key{Kind: v1.KindFunction, Namespace: namespace, Name: name}, rest, true
}

// nameOf returns the name or the address in a Host header.
func nameOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// shared combines the triggers of a function, which share its URL. Only an active trigger that is no route
// opens the URL. Any enabled trigger can require a token, so that neither a failure nor a route makes a function public.
// It needs rs.mu.
func (rs *routes) shared(function v1.Key, r *http.Request) route {
	var combined, versioned route
	state, needsToken := inactive, false
	var guards []*guard
	for _, each := range rs.byFunction[function] {
		if each.state == active && !each.isRoute {
			guards = append(guards, each.guards...)
		} else if slices.ContainsFunc(each.guards, (*guard).checksJWT) {
			needsToken = true
		}
		if each.isRoute {
			needsToken = needsToken || each.needsToken
			continue
		}
		state, needsToken = max(state, each.state), needsToken || each.needsToken
		if each.state == active {
			combined = betterCORS(combined, each, r)
		}
		if each.state != inactive && each.payloadVersion != "" && (versioned.name == "" || each.name < versioned.name) {
			versioned = each
		}
	}
	combined.payloadVersion, combined.guards, combined.selector = versioned.payloadVersion, guards, nil
	combined.state, combined.function, combined.needsToken = state, function, needsToken
	return combined
}

// awaitCheck matches a request again after each change, until its route is no longer unchecked or time is up.
// That is why editing a trigger fails no request.
func (rs *routes) awaitCheck(r *http.Request, m match) match {
	ctx, cancel := context.WithTimeout(r.Context(), maxTriggerWait)
	defer cancel()
	for m.state == unchecked {
		select {
		case <-m.changed:
			m, _ = rs.match(r) // a host that is no longer routed gives an inactive route
		case <-ctx.Done():
			return m
		}
	}
	return m
}
