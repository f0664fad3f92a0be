package capacity

import (
	"container/list"
	"context"
	"sync"
)

// Pool grants one resource. The namespace that holds least is served first, and each in the order of its requests.
// While others have borrowed its share, a namespace is served beyond the pool's size, up to twice that.
type Pool struct {
	gauges
	wait Wait

	mu     sync.Mutex
	ledger ledger
	queues map[string]*list.List // of *request
}

type request struct {
	amount  int64
	granted chan struct{}
}

// NewPool returns a Pool. resource labels its metrics, and wait is what it tells those that have to wait.
func NewPool(resource string, size int64, wait Wait) *Pool {
	p := &Pool{wait: wait, ledger: newLedger(size), queues: map[string]*list.List{}}
	p.gauges = newGauges(resource, p.read)
	return p
}

// Acquire waits until an amount is granted or ctx ends. Unless there is an error, release must be called once.
// A nil Pool has no limit.
func (p *Pool) Acquire(ctx context.Context, namespace string, amount int64) (release func(), _ error) {
	if p == nil {
		return func() {}, nil
	}
	r := &request{amount: min(amount, p.ledger.size), granted: make(chan struct{})}
	release = func() { p.release(namespace, r.amount) }
	element := p.enqueue(namespace, r)
	if r.isGranted() {
		return release, nil
	}
	Report(ctx, p.wait)
	select {
	case <-r.granted:
		Report(ctx, Wait{})
		return release, nil
	case <-ctx.Done():
	}
	if !p.withdraw(namespace, element) {
		release()
	}
	return nil, ctx.Err()
}

// TryAcquire grants an amount only if it is free and nobody waits. It saves its caller the cost of setting up a wait.
func (p *Pool) TryAcquire(namespace string, amount int64) (release func(), granted bool) {
	if p == nil {
		return func() {}, true
	}
	amount = min(amount, p.ledger.size)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queues) > 0 || p.ledger.total+amount > p.ledger.size {
		return nil, false
	}
	p.ledger.change(namespace, amount, 0)
	return func() { p.release(namespace, amount) }, true
}

func (p *Pool) release(namespace string, amount int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ledger.change(namespace, -amount, 0)
	p.serve()
}

func (r *request) isGranted() bool {
	select {
	case <-r.granted:
		return true
	default:
		return false
	}
}

func (p *Pool) enqueue(namespace string, r *request) *list.Element {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queues[namespace] == nil {
		p.queues[namespace] = list.New()
	}
	element := p.queues[namespace].PushBack(r)
	p.ledger.change(namespace, 0, 1)
	p.serve()
	return element
}

// withdraw returns false if the request has been granted meanwhile.
func (p *Pool) withdraw(namespace string, element *list.Element) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if element.Value.(*request).isGranted() {
		return false
	}
	p.dequeue(namespace, element, 0)
	p.serve()
	return true
}

// dequeue needs p.mu.
func (p *Pool) dequeue(namespace string, element *list.Element, granted int64) {
	queue := p.queues[namespace]
	queue.Remove(element)
	if queue.Len() == 0 {
		delete(p.queues, namespace)
	}
	p.ledger.change(namespace, granted, -1)
}

// serve stops at the first request that does not fit, so that small ones cannot starve it. It needs p.mu.
func (p *Pool) serve() {
	for len(p.queues) > 0 {
		var next string
		var first *list.Element
		for namespace, queue := range p.queues {
			if first == nil || p.ledger.precedes(namespace, next) {
				next, first = namespace, queue.Front()
			}
		}
		r := first.Value.(*request)
		if !p.ledger.admits(next, r.amount) {
			return
		}
		p.dequeue(next, first, r.amount)
		close(r.granted)
	}
}

func (p *Pool) read() reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ledger.read()
}
