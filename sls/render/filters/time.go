package filters

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"natron/sls/render/py"
)

// formatTime takes None for now, or seconds since 1970.
func formatTime(x any, p py.Bound) string {
	at := time.Now()
	if x != nil {
		seconds, ok := py.Float(x)
		if !ok || !(math.Abs(seconds) < 25e10) {
			py.Raise("strftime takes None or a number of seconds, not '%.40s'", py.Str(x))
		}
		at = time.UnixMicro(int64(math.RoundToEven(seconds * 1e6)))
	}
	return Strftime(at, p.Text(0, "%Y-%m-%d"))
}

// Strftime formats a time as Python does on Linux.
func Strftime(at time.Time, format string) string {
	var out strings.Builder
	for {
		text, rest, _ := strings.Cut(format, "%")
		verb := strings.TrimLeft(rest, "-_")
		if verb == "" {
			return out.String() + format
		}
		field := timeField(at, verb[0])
		if digits := strings.TrimLeft(field, "0 "); rest[0] == '-' || rest[0] == '_' {
			width := len(field)
			if field = digits; digits == "" && width > 0 {
				field = "0"
			}
			if rest[0] == '_' {
				field = fmt.Sprintf("%*s", width, field)
			}
		}
		out.WriteString(text + field)
		py.CheckSize(out.Len(), 1)
		format = verb[1:]
	}
}

func timeField(at time.Time, verb byte) string {
	layouts := map[byte]string{
		'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'd': "02", 'D': "01/02/06",
		'x': "01/02/06", 'e': "_2", 'F': time.DateOnly, 'H': "15", 'I': "03", 'j': "002", 'm': "01", 'M': "04", 'p': "PM",
		'P': "pm", 'r': "03:04:05 PM", 'R': "15:04", 'S': "05", 'T': time.TimeOnly, 'X': time.TimeOnly, 'y': "06", 'Y': "2006",
		'n': "\n", 't': "\t", '%': "%", 'z': "", 'Z': "", // Salt's times have no zone
	}
	if layout, ok := layouts[verb]; ok {
		return at.Format(layout)
	}
	year, week := at.ISOWeek()
	day, fromMonday := int(at.Weekday()), int(at.Weekday()+6)%7
	numbers := map[byte]struct {
		format string
		n      int
	}{
		'C': {"%02d", at.Year() / 100}, 'f': {"%06d", at.Nanosecond() / 1000}, 'G': {"%d", year}, 'g': {"%02d", year % 100},
		'k': {"%2d", at.Hour()}, 'l': {"%2d", (at.Hour()+11)%12 + 1}, 'u': {"%d", fromMonday + 1}, 'w': {"%d", day},
		'U': {"%02d", (at.YearDay() + 6 - day) / 7}, 'W': {"%02d", (at.YearDay() + 6 - fromMonday) / 7}, 'V': {"%02d", week},
	}
	if number, ok := numbers[verb]; ok {
		return fmt.Sprintf(number.format, number.n)
	}
	if verb != 's' {
		py.Raise("natron does not support %%%c in strftime", verb)
	}
	return strconv.FormatInt(at.Unix(), 10)
}
