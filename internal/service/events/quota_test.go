package events

import (
	"testing"

	v1 "sless/api/v1"
	"sless/internal/spec/fault"
)

func TestAQuotaHoldsBeforeTheDispatcherHasCounted(t *testing.T) {
	t.Parallel()
	b := newBus(t, &handlers{})
	b.backlogs.limit = func(string, string) (int64, bool) { return 2, true }
	for n := range 3 {
		b.awaitNotices()
		_, err := b.Call(t.Context(), function("f"), Message{Event: []byte("1")}, 0)
		if refused := fault.ReasonOf(err) == v1.ReasonQuotaExceeded; refused != (n == 2) {
			t.Errorf("call %d gives %v", n, err)
		}
	}
}
