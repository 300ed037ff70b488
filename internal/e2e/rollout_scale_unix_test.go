//go:build unix

package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"natron/internal/e2e/fleettest"
)

// BenchmarkRollout reports the cost for each host, which must stay level as the fleet grows. The waves and the
// batch have a fixed size, so a larger fleet gains nothing from shared writes.
func BenchmarkRollout(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := fleettest.Start(b, "timeout: 60", fleettest.IDs(count)...)
			f.Write("salt/app.sls", "app: test.succeed_with_changes")
			f.Write("salt/batch.sls", "web: {salt.state: [tgt: '*', sls: app, batch: 10]}")
			f.Write("salt/waves.sls", "web: {salt.rollout: [tgt: '*', sls: app, waves: [1, 10], "+
				"before: {fun: test.ping}, health: {fun: test.ping}, after: {fun: test.ping}]}")
			for _, sls := range []string{"batch", "waves"} {
				b.Run(sls, func(b *testing.B) {
					before := cpuUsed(b)
					for b.Loop() {
						if result, err := f.Run("state.orchestrate", sls); err != nil || result.Retcode != 0 {
							b.Fatal(result.Value, err)
						}
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/host")
					b.ReportMetric(float64((cpuUsed(b)-before).Microseconds())/float64(b.N*count), "cpu-µs/host")
				})
			}
		})
	}
}

// cpuUsed is that of the master and all minions together.
func cpuUsed(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
