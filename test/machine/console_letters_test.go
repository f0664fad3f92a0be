//go:build console || limits

package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/machine/datadir"
	"sless/internal/machine/sqlqueue"
	"sless/test/harness"
)

// failCall makes a dead letter of the function send.
func (d desk) failCall(event string) (id string) {
	d.t.Helper()
	var receipt v1.Receipt
	if err := json.Unmarshal([]byte(d.api("POST", "functions/send/invoke?async=true&retries=0", event)), &receipt); err != nil {
		d.t.Fatal(err)
	}
	harness.Shows(d.t, d.api("GET", "invocations/"+receipt.ID+"?wait=300", ""), `"phase":"Failed"`)
	return receipt.ID
}

// wantReplays checks how often each invocation has been replayed.
func (d desk) wantReplays(want map[string]int) {
	d.t.Helper()
	for id, times := range want {
		if got := read[v1.Invocation](d, "invocations/"+id+"?wait=300").Replays; got != times {
			d.t.Errorf("%s has been replayed %d times, not %d", id, got, times)
		}
	}
}

const failingSender = "def handle(event):\n    raise ConnectionError('the mail server refused the connection')\n"

func replaysOneDeadLetter(d desk) {
	d.apply("functions/send", handler(failingSender, ""), v1.Ready)
	oldest, middle, newest := d.failCall(`{"order":9223372036854775807}`), d.failCall("2"), d.failCall("3")
	d.visit("deadletters")
	d.Sees(".targets", "3 dead letters")
	d.check("dead letters")
	d.Look(harness.Medium, "light")
	d.Until(`[...document.querySelectorAll("[data-key=Replay]")].filter((button) => {
		const { right, top, height } = button.getBoundingClientRect();
		return document.elementFromPoint(right - 8, top + height / 2) === button;
	}).length === 3`)
	d.Look(harness.Wide, "light")

	click := d.Point(inRow(newest)+"button", "Replay")
	click(1)
	d.Sees("#toasts", "delivered again")
	d.shows(inRow(newest), "again, after a replay")
	click(2)
	d.wantReplays(map[string]int{newest: 1, middle: 0, oldest: 0})

	// The letter has failed again by the time that its button is pressed once more, but the page does not know.
	restoreReplies, restoreReads := d.proxy.Drop(d.t, "POST .*:replay"), d.proxy.Hang(d.t, `GET .*/deadletters`)
	d.Click(inRow(middle)+"button", "Replay")
	d.Sees("#toasts", "not known whether")
	d.wantReplays(map[string]int{middle: 1})
	restoreReplies()
	d.Click(inRow(middle)+"button", "Replay")
	d.Sees("#toasts", "was not replayed again")
	restoreReads()
	d.wantReplays(map[string]int{middle: 1})

	d.Click(inRow(oldest)+"a", oldest[:8])
	d.Sees(".callout", "Why it failed", "Traceback (most recent call last):\n")
	d.Sees("[data-key=Event]", `"order": 9223372036854775807`)
	d.check("dead letter")

	d.visit("deadletters")
	d.Sees(".targets", "3 dead letters")
	d.restart()
	d.apply("functions/send", handler("def handle(event): return 'sent'", ""), v1.Ready)
	d.Click(inRow(oldest)+"button", "Replay")
	d.shows(inRow(oldest), "Replayed", "Succeeded")
	d.Click(inRow(newest)+"input", "")
	d.Sees("main", "Discard 1 selected")
	d.Check("dead letters replayed")
	d.Type("[name=search]", newest[:8]) // a filter may hide what is ticked
	d.Sees("main", "Discard all that match")
	d.Click(inRow(newest)+"input", "")
	d.Click("button", "Discard 1 selected")
	d.Click("dialog button", "Discard")
	d.Sees(".progress", "Discarded 1 dead letter.")
	d.Sees(".targets", "1 dead letter")

	var delayed v1.Receipt
	if err := json.Unmarshal([]byte(d.api("POST", "functions/send/invoke?async=true&delaySec=3600", "4")), &delayed); err != nil {
		d.t.Fatal(err)
	}
	d.Click("nav a", "Invocations")
	d.Sees(inRow(delayed.ID), "Pending", "delayed until")
	d.Sees(inRow(middle), "Failed again")
	d.Sees(inRow(oldest), "Succeeded")
	d.check("invocations")
	d.Click(inRow(delayed.ID)+"a", delayed.ID[:8])
	d.Click("button", "Cancel")
	d.Click("dialog button", "Cancel it")
	d.Sees(".title", "Cancelled")
}

// copyLetter multiplies the last dead letter in the stopped server's queue, which is far quicker than failing that often.
func (d desk) copyLetter(times int) {
	d.t.Helper()
	id := read[struct{ Items []v1.Invocation }](d, "deadletters?order=newest&limit=1").Items[0].ID
	d.server.Restart(d.t, func() {
		q := sqlqueue.New(sqlqueue.Config{Dir: filepath.Join(d.server.Data, datadir.Queue), Unsynced: true})
		defer q.Close()
		letter, err := q.Get(d.t.Context(), queue.Dead, queue.Key{Namespace: d.ns, ID: id})
		if err != nil {
			d.t.Fatal(err)
		}
		var copying errgroup.Group
		copying.SetLimit(64)
		for range times {
			next := letter
			next.ID = string(uuid.NewUUID())
			next.Data = bytes.ReplaceAll(letter.Data, []byte(id), []byte(next.ID))
			copying.Go(func() error { return q.Set(d.t.Context(), queue.Dead, next) })
		}
		if err := copying.Wait(); err != nil {
			d.t.Fatal(err)
		}
	})
}

func changesManyDeadLetters(d desk) {
	count := fullSize(220, 50_000)
	d.apply("functions/send", handler(failingSender, ""), v1.Ready)
	d.apply("functions/bill", handler("def handle(event): return 1", ""), v1.Ready)
	d.apply("triggers/bill", `{"type":"event","function":"bill","subject":"orders.paid","filter":"event.total > 100"}`, v1.Ready)
	buried := d.failCall("1")
	// The trigger's filter fails on this event. A replay delivers it.
	d.api("POST", "events/orders.paid", `{"total":"many"}`)
	harness.Eventually(d.t, func() error { return harness.Lacks(d.api("GET", "deadletters:counts", ""), `"bill"`) })
	d.copyLetter(count - 1)
	latest := d.failCall("2")
	number := func(n int) string { return harness.Eval[string](d.Browser, `arguments[0].toLocaleString("en")`, n) }
	// step logs how long the user waits. What keeps that short is that the page draws and reads a bounded part.
	step := func(name string, do func()) {
		d.t.Helper()
		began := time.Now()
		do()
		elements := harness.Eval[int](d.Browser, `document.querySelectorAll("*").length`)
		d.t.Logf("%s: %s, %d elements", name, time.Since(began).Round(time.Millisecond), elements)
		if elements > 1500 {
			d.t.Errorf("%s: the page has %d elements", name, elements)
		}
	}

	const reads = `GET /v1/namespaces/flood/deadletters\?.*continue`
	step("open", func() {
		d.visit("deadletters")
		d.Sees("tbody tr:first-child", latest[:8])
		d.Sees(".listing", number(count+2)+" dead letters", "50 shown, more follow")
	})
	if n := d.proxy.Count(reads); n > 0 {
		d.t.Errorf("the first page has read %d further ones", n)
	}
	d.Check("many dead letters")
	step("next page", func() {
		d.Click("button", "Next")
		d.Lacks("tbody", latest[:8])
	})
	step("find the oldest by its short id", func() {
		d.Type("[name=search]", buried[:8])
		d.Sees("tbody", buried[:8])
	})
	d.visit("deadletters")
	step("choose a target", func() {
		d.Click(".targets button", "send2")
		d.Sees(".tools", "2 shown")
	})

	// Both letters fail again at once. Neither the browser's own second try nor the user's replays them again.
	restore := d.proxy.Drop(d.t, "POST .*:replay")
	d.Click("button", "Replay all that match")
	d.Sees("dialog", "Replay 2 dead letters of the function send?")
	d.Click("dialog button", "Replay")
	d.Sees(".progress", "Some may have been replayed")
	d.Lacks(".progress", "Replayed 0")
	restore()
	d.wantReplays(map[string]int{buried: 1, latest: 1})
	d.Click("button", "Replay all that match")
	d.Click("dialog button", "Replay")
	d.Sees(".progress", "Replayed 0 dead letters.", "press the button again for them")
	d.Lacks(".progress", "may have been")
	d.Until(`!document.querySelector("[aria-busy], dialog")`)
	d.wantReplays(map[string]int{buried: 1, latest: 1})

	const batch = 200
	d.visit("deadletters?function=bill")
	restore = d.proxy.Hang(d.t, "POST .*:replay")
	d.Click("button", "Replay all that match")
	d.Click("dialog button", "Replay")
	d.Click(".progress button", "Stop")
	restore()
	d.Sees(".progress", "Replayed 200 dead letters. Stopped before the rest.")
	count -= batch

	d.visit("deadletters?function=bill")
	d.Click("button", "Replay all that match")
	step("replay all of a target", func() {
		d.Click("dialog button", "Replay")
		for done := batch; done < count; done += batch { // each wait is for one request, however many there are
			d.Until(`parseInt(document.querySelector(".progress").innerText.replace(/^Replayed |,/g, "")) >= arguments[0]`, done)
		}
		d.Sees(".progress", "Replayed "+number(count)+" dead letters. Those that fail again")
	})
	harness.Shows(d.t, d.api("GET", "deadletters:counts", ""), `[{"function":"send","count":2}]`)

	d.visit("deadletters")
	d.Click("button", "Discard all")
	d.Sees("dialog", "Discard 2 dead letters?")
	unseen := d.failCall("3")
	d.Click("dialog button", "Discard")
	d.Sees(".progress", "Discarded 2 dead letters.")
	harness.Shows(d.t, fmt.Sprint(read[struct{ Items []v1.Invocation }](d, "deadletters").Items), unseen)
}
