package e2e

import (
	"fmt"
	"strings"
	"testing"

	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master/jobs"
)

func pingAll(t testing.TB, f *fleettest.Fleet, count int) {
	t.Helper()
	answered := 0
	for _, ending := range f.Salt("*", "test.ping") {
		if ending.Return == true {
			answered++
		}
	}
	if answered != count {
		t.Fatalf("%d of %d minions answered", answered, count)
	}
}

func TestFleetComesBackAfterARestart(t *testing.T) {
	t.Parallel()
	const count = 100
	f := fleettest.Start(t, "timeout: 60", fleettest.IDs(count)...)
	f.Stop("master")
	f.StartMaster()
	pingAll(t, f, count)
	if starts := len(f.Events("salt/minion/*/start")); starts != count {
		t.Errorf("%d start events: reconnecting is no start", starts)
	}
}

func TestLargeJobsAndReturnsArriveWhole(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "timeout: 60", fleettest.IDs(8)...)
	text := strings.Repeat("0123456789abcdef", 100_000)
	for id, ending := range f.Salt("*", "test.echo", "x"+text) {
		if ending.Fate != jobs.Returned || ending.Return != "x"+text {
			t.Fatalf("%s: %s with %d bytes", id, ending.Fate, len(value.Str(ending.Return)))
		}
	}
	cached, err := f.Run("jobs.lookup_jid", f.Events("salt/job/*/new")[0].Data.Text("jid"))
	must(t, err)
	if returns := cached.Value.(*value.Dict); returns.Len() != 8 || returns.Get("web00003") != "x"+text {
		t.Errorf("the job cache has %d returns, or a damaged one", returns.Len())
	}
}

// BenchmarkPing reports the cost for each minion, which must stay level as the fleet grows.
func BenchmarkPing(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := fleettest.Start(b, "timeout: 60", fleettest.IDs(count)...)
			for b.Loop() {
				pingAll(b, f, count)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/minion")
		})
	}
}
