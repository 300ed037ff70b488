package schedule

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"natron/internal/value"
	"natron/internal/work"
)

func parse(t *testing.T, text string) *value.Dict {
	t.Helper()
	data, err := value.ParseYAML("test", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return data.(*value.Dict)
}

type rig struct {
	Scheduler
	t    *testing.T
	runs chan string
}

// start begins at noon on Monday, 10 January 2000, local time. The function "slow" takes 150 minutes.
func start(t *testing.T, schedule string) *rig {
	time.Sleep(time.Until(time.Date(2000, 1, 10, 12, 0, 0, 0, time.Local)))
	r := &rig{t: t, runs: make(chan string, 1000)}
	r.use(schedule)
	go r.Run(t.Context(), func(ctx context.Context, job *Job) {
		r.runs <- strings.TrimSuffix(time.Now().Format("Mon 15:04 ")+job.Function, " f")
		if job.Function == "slow" {
			_ = work.Sleep(ctx, 150*time.Minute)
		}
	})
	return r
}

func (r *rig) use(schedule string) {
	r.Use(parse(r.t, schedule), value.NewDict("tea", "4pm"), slog.New(slog.DiscardHandler))
}

func (r *rig) during(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	var runs []string
	for range len(r.runs) {
		runs = append(runs, <-r.runs)
	}
	return strings.Join(runs, ", ")
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		settings string
		hours    int
		want     string
	}{
		{"hours: 1, minutes: 30", 3, "Mon 13:30, Mon 15:00"},
		{"days: 1, run_on_start: true", 24, "Mon 12:00, Tue 12:00"},
		{"hours: 1, run_on_start: true, enabled: false", 3, ""},
		{"when: '5:00pm'", 48, "Mon 17:00, Tue 17:00"},
		{"when: [Monday 9am, 'wed 17:30']", 7 * 24, "Wed 17:30, Mon 09:00"},
		{"when: ['2000-01-11 08:00', 'Jan 12, 2000 1 PM', '1999-01-01']", 99, "Tue 08:00, Wed 13:00"},
		{"when: tea", 5, "Mon 16:00"},
		{"cron: '15 3 * * 6-7'", 7 * 24, "Sat 03:15, Sun 03:15"},
		{"once: '2000-01-10T14:00:00'", 99, "Mon 14:00"},
		{"once: '11.01.2000 07', once_fmt: '%d.%m.%Y %H'", 99, "Tue 07:00"},
		{"cron: '0 * * * *', splay: {start: 120, end: 179}", 3, "Mon 13:02, Mon 14:02"},
		{"hours: 4, range: {start: '10:00pm', end: '5:00am'}", 24, "Tue 00:00, Tue 04:00"},
		{"hours: 4, range: {start: 3pm, end: 9am, invert: true}", 24, "Tue 12:00"},
		{"hours: 1, after: '2000-01-10 13:30', until: '2000-01-10 15:30'", 9, "Mon 14:00, Mon 15:00"},
		{"hours: 1, skip_during_range: {start: '12:30', end: '14:30'}, run_after_skip_range: true", 3, "Mon 14:30, Mon 15:00"},
		{"hours: 1, skip_during_range: {start: '12:30', end: '13:30'}, skip_function: g", 2, "Mon 13:00 g, Mon 14:00"},
		{"hours: 1, skip_explicit: ['2000-01-10T13:00:00'], run_explicit: ['2000-01-10T13:20:00']", 2, "Mon 13:20, Mon 14:00"},
		{"hours: 1, fun: slow", 4, "Mon 13:00 slow, Mon 16:00 slow"},
		{"hours: 1, fun: slow, maxrunning: 2", 4, "Mon 13:00 slow, Mon 14:00 slow, Mon 16:00 slow"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, "{broken: 5, __mine_interval: {function: g, hours: 1}, job: {function: f, "+c.settings+"}}")
			if got := r.during(time.Duration(c.hours) * time.Hour); got != c.want {
				t.Errorf("%s: got %q, want %q", c.settings, got, c.want)
			}
		})
	}
}

func TestAJobKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const job = "job: {function: f, hours: 1, run_on_start: true, "
		r := start(t, job+"}")
		got := []string{r.during(30 * time.Minute)}
		r.use(job + "args: [changed]}")
		got = append(got, r.during(time.Hour))
		r.use("enabled: false\n" + job + "}")
		got = append(got, r.during(time.Hour))
		if err := r.RunNow("job"); err != nil {
			t.Fatal(err)
		}
		if got, want := append(got, r.during(0)), []string{"Mon 12:00", "Mon 13:00", "", "Mon 14:30"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestMalformedJobs(t *testing.T) {
	for settings, want := range map[string]string{
		"hours: 1":                                                "'function' is required",
		"fun: f, hours: 1, cron: '* * * * *'":                     "only one of",
		"fun: f, seconds: -1":                                     "interval",
		"fun: f, cron: '61 * * * *'":                              "'cron' is not a crontab line",
		"fun: f, when: 17:00":                                     "in quotes",
		"fun: f, when: soon":                                      "not 'soon'",
		"fun: f, once: tomorrow":                                  "not a time of the form",
		"fun: f, splay: {start: 5, end: 1}":                       "'splay'",
		"fun: f, range: {start: '2000-01-02', end: '2000-01-01'}": "must end after",
	} {
		if _, err := Parse("job", parse(t, "job: {"+settings+"}"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func FuzzTimes(f *testing.F) {
	for _, text := range []string{"Monday 5:00pm", "2027-01-31 17:00", "*/5 1-3 * * 5-7 30", "@daily"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Date(2027, 3, 14, 1, 30, 0, 0, time.Local)
		for _, key := range []string{"when", "cron", "once"} {
			if job, err := Parse("job", value.NewDict("job", value.NewDict("fun", "f", key, text)), nil); err == nil {
				if next := job.next(now); !next.IsZero() && !next.After(now) {
					t.Errorf("%s %q is due in the past", key, text)
				}
			}
		}
	})
}
