package gateway

import (
	"errors"
	"net/http"
	"time"

	v1 "sless/api/v1"
	"sless/internal/backend/store"
	"sless/internal/backend/wire"
	"sless/internal/front/problem"
	"sless/internal/lib/plainhttp"
	"sless/internal/spec/fault"
)

// RequestIDHeader is on every reply of a function.
const RequestIDHeader = "X-Request-Id"

// Handler serves trigger URLs and hands all other requests to next. It comes
// before any router, because a router would clean a handler's path.
func (g *Gateway) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, ok := g.routes.match(r)
		if !ok {
			next.ServeHTTP(w, r)
			return
		}
		id := wire.NewRequestID()
		w.Header().Set(RequestIDHeader, id)
		if route.state == unchecked && g.pool(route.function) != nil {
			route = g.routes.awaitCheck(r, route)
		}
		p := g.pool(route.function)
		t := g.target(r, id, route.base, route.path)
		t.payloadVersion, t.params = route.payloadVersion, route.params
		if route.selector != nil {
			t.pattern = route.selector.path
		} else if route.miss != nil {
			t.pattern = route.miss.pattern
		}
		v := approach{source: v1.SourceURL, trigger: route.name, target: &t}
		if err := refusalOf(&route, p); err != nil {
			g.refuse(w, r, v, p, route.miss, err)
			return
		}
		w = g.enterOrigin(w, r, t, p)
		if w == nil || applyCORS(route.cors, w, r) {
			return
		}
		if route.needsToken || len(route.guards) > 0 {
			if err := g.admit(r, &route, &t); err != nil {
				g.refuse(w, r, v, p, nil, err)
				return
			}
		}
		r = g.traced(r, p.key, id)
		g.serve(w, r, p, v, func(b *body) (int, error) {
			for {
				if status, err := answer(w, r, t, b); !errors.Is(err, errOtherHandlerType) {
					return status, err
				}
			}
		})
	})
}

// IsBuffered reports whether a request is for a handler whose reply is sent whole, and so needs no more than package plainhttp.
func (g *Gateway) IsBuffered(r *http.Request) bool {
	p := g.pool(g.routes.functionOf(r))
	return p != nil && !mayStream(p.currentType())
}

func mayStream(handlerType string) bool {
	return handlerType == v1.HandlerHTTP || handlerType == typeRuntimeAPI
}

// Alone serves trigger URLs and nothing else.
func (g *Gateway) Alone() http.Handler {
	return g.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { problem.Write(w, refusalOf(&match{}, nil)) }))
}

// refusalOf returns why a URL is not served, or nil. It tells an anonymous caller nothing about the objects.
func refusalOf(m *match, p *pool) error {
	switch state := m.state; {
	case m.miss != nil:
		return m.miss.err
	case state == inactive || p == nil:
		return fault.Permanent(v1.ReasonNotFound,
			"nothing is served here: a URL is /fn/NAMESPACE/FUNCTION, and needs that function and an enabled http trigger that is Ready")
	case state == unchecked:
		return fault.Transient(v1.ReasonNotReady, "the trigger of this URL is not Ready yet: try again")
	}
	return nil
}

// answer serves a trigger's URL as the function's handler type requires.
func answer(w http.ResponseWriter, r *http.Request, t target, b *body) (int, error) {
	handlerType := b.pool.currentType()
	if mayStream(handlerType) { // an update may have changed the type since IsBuffered was asked
		plainhttp.HandOver(w)
	}
	switch handlerType {
	case v1.HandlerHTTP:
		return stream(w, r, t, b)
	case v1.HandlerLambda, typeRuntimeAPI:
		return answerLambda(w, r, t, b, handlerType)
	}
	call, err := callOfRequest(r, t, b)
	if err != nil {
		return 0, err
	}
	call.Traceparent = r.Header.Get("Traceparent")
	result, err := b.callAs(r.Context(), v1.HandlerEvent, call)
	if err != nil {
		return 0, err
	}
	return writeResponse(w, result, t.base)
}

// Invoke serves the invoke route: the body is the event, and the reply is the result as JSON. caller names its token.
func (g *Gateway) Invoke(w http.ResponseWriter, r *http.Request, function v1.Key, caller string) {
	id := wire.NewRequestID()
	w.Header().Set(RequestIDHeader, id)
	p := g.findPool(r.Context(), function)
	if p == nil {
		problem.Write(w, store.Error(function, store.ErrNotFound))
		return
	}
	r = g.traced(r, p.key, id)
	t := g.target(r, id, "", "")
	t.subject = caller
	g.serve(w, r, p, approach{source: v1.SourceInvoke, target: &t}, func(b *body) (int, error) {
		call, err := callOfEvent(id, r, b)
		if err != nil {
			return 0, err
		}
		call.Traceparent = r.Header.Get("Traceparent")
		result, err := b.callAs(r.Context(), "", call)
		if err != nil {
			return 0, err
		}
		writeBody(w, http.StatusOK, typeJSON, result.AsJSON())
		return http.StatusOK, nil
	})
}

// serve runs one call and records its metrics. exchange returns the status that it sent, or an
// error if it sent nothing or broke off. Only the invoke route shows what the handler threw.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, p *pool, v approach, exchange func(*body) (int, error)) {
	defer g.requests.begin(r).Add(-1)
	began := time.Now()
	b := &body{caller: http.NewResponseController(w), readTimeout: stallLimit}
	p = p.pick(&b.record)
	b.pool = p
	defer b.release()
	status, err := exchange(b)
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		err = hintAtLambda(explain(p.key, failure, v.source == v1.SourceInvoke), failure, p.currentType())
	}
	requestID := w.Header().Get(RequestIDHeader)
	// outcome is the status, unless the handler has failed after sending that.
	outcome, reason := status, v1.Reason("")
	if errors.Is(err, errBrokenOff) {
		if r.Context().Err() == nil {
			outcome, reason = http.StatusBadGateway, v1.ReasonHandlerCrashed
			g.failures.add(p, requestID, problem.New(v1.ReasonHandlerCrashed, "%v", err))
		}
		defer panic(http.ErrAbortHandler) // the caller must not take a partial response for a complete one
	} else if err != nil {
		failure := problem.From(err)
		g.failures.add(p, requestID, failure)
		status = problem.Write(w, failure)
		outcome, reason = status, failure.Reason
	}
	took := time.Since(began)
	g.metrics.observe(p, status, took)
	number := b.record.end(p, outcome, took)
	p.access.Add(outcome, func() v1.AccessEntry {
		entry := v.entry(r, p.key.Name, reason)
		entry.Revision, entry.DurationMicros = number, took.Microseconds()
		return entry
	})
	g.endSpan(r.Context(), status)
}

// explain turns the failure of a call into a problem. Only a trusted caller sees what the handler threw.
func explain(function v1.Key, f *wire.Failure, trusted bool) *v1.Problem {
	reason := v1.ReasonHandlerCrashed
	switch f.Cause {
	case wire.Thrown:
		reason = v1.ReasonHandlerFailed
	case wire.TimedOut:
		reason = v1.ReasonHandlerTimedOut
	case wire.TooLarge:
		reason = v1.ReasonTooLarge
	case wire.NoLoad, wire.NotStarted:
		reason = v1.ReasonLoadFailed
	}
	if f.Cause == wire.Thrown && !trusted { // the text of an error often contains the data that it failed on
		return problem.New(reason, "%s: the handler failed; its log has the error, under this request id", function)
	}
	p := problem.New(reason, "%s: %s", function, f.Message)
	if trusted {
		p.Trace = f.Trace
	}
	return p
}
