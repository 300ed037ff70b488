package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"natron/internal/module"
	"natron/internal/value"
)

// TimeFormat is how Salt writes the time of a job.
const TimeFormat = "%Y-%m-%dT%H:%M:%S"

// ParseTime reads a local time in a format of strptime's.
func ParseTime(text, format string) (time.Time, error) {
	at, err := timefmt.ParseInLocation(text, format, time.Local)
	if err != nil && format == TimeFormat { // YAML and people put a space there
		at, err = time.ParseInLocation(time.DateTime, text, time.Local)
	}
	if err != nil {
		return at, fmt.Errorf("'%s' is not a time of the form %s", text, format)
	}
	return at, nil
}

// FormatTime is the inverse of [ParseTime].
func FormatTime(at time.Time, format string) string { return timefmt.Format(at, format) }

// moment is one point in time, or a time of each day or each week.
type moment struct {
	at      time.Time
	days    int // between two of its times; 0 if there is only one
	weekday time.Weekday
}

// ParseArg implements [module.Parser].
func (m *moment) ParseArg(v any) error {
	text, ok := v.(string)
	if !ok {
		return module.WrongType("a time in quotes, such as '17:00'", v) // YAML reads 17:00 as a number
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		m.at = at
		return nil
	}
	words := strings.Fields(strings.ToUpper(strings.ReplaceAll(text, ",", " ")))
	m.days = 1
	for day := range time.Weekday(7) {
		if len(words) > 0 && len(words[0]) >= 3 && strings.HasPrefix(strings.ToUpper(day.String()), words[0]) {
			m.days, m.weekday, words = 7, day, words[1:]
			break
		}
	}
	rest := strings.NewReplacer(" AM", "AM", " PM", "PM").Replace(strings.Join(words, " "))
	for _, date := range []string{"", "2006-1-2T", "2006-1-2 ", "2006/1/2 ", "1/2/2006 ", "Jan 2 2006 ", "January 2 2006 ", "2 Jan 2006 ", "2 January 2006 "} {
		for _, clock := range []string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM", "15:04:05Z07:00", ""} {
			zone := time.Local
			if date == "" {
				zone = time.UTC // only the clock counts, and the year 0 has odd zones
			}
			at, err := time.ParseInLocation(strings.TrimSpace(date+clock), rest, zone)
			if err != nil || len(words) == 0 && m.days == 1 || date == "" && strings.Contains(clock, "Z") {
				continue
			}
			if m.at = at; date != "" {
				m.days = 0
			}
			return nil
		}
	}
	return fmt.Errorf("must be a time such as '5:00pm', 'Monday 17:00' or '2027-01-31 17:00', not '%s'", text)
}

// on is its time today, or on the first such weekday from today.
func (m moment) on(now time.Time) time.Time {
	if m.days == 0 {
		return m.at
	}
	ahead := int(m.weekday-now.Weekday()+7) % m.days
	return time.Date(now.Year(), now.Month(), now.Day()+ahead, m.at.Hour(), m.at.Minute(), m.at.Second(), 0, now.Location())
}

// next is its first time after now, or zero.
func (m moment) next(now time.Time) time.Time {
	for _, at := range []time.Time{m.on(now), m.on(now.AddDate(0, 0, 1))} {
		if at.After(now) {
			return at
		}
	}
	return time.Time{}
}

// span is the time between two moments. One that recurs may pass midnight or a weekend.
type span struct {
	Start  moment `arg:"start,required"`
	End    moment `arg:"end,required"`
	Invert bool   `arg:"invert"`
}

func (s *span) check() error {
	if s != nil && s.Start.days+s.End.days == 0 && !s.End.at.After(s.Start.at) {
		return errors.New("a range must end after it starts")
	}
	return nil
}

func (s *span) holds(now time.Time) bool {
	if s.Start.days > 0 && s.Start.days == s.End.days {
		return s.End.next(now).Before(s.Start.next(now)) != s.Invert
	}
	return (!now.Before(s.Start.on(now)) && !now.After(s.End.on(now))) != s.Invert
}

// explicit is a time that schedule.skip_job or schedule.postpone_job has noted.
type explicit struct{ time.Time }

// ParseArg implements [module.Parser].
func (e *explicit) ParseArg(v any) (err error) {
	noted := struct {
		Time   string `arg:"time,required"`
		Format string `arg:"time_fmt" default:"%Y-%m-%dT%H:%M:%S"`
	}{value.Str(v), TimeFormat}
	if d, ok := v.(*value.Dict); ok {
		if err := module.Bind(&noted, d); err != nil {
			return err
		}
	}
	e.Time, err = ParseTime(noted.Time, noted.Format)
	return err
}
