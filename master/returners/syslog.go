package returners

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
)

var syslogModule = module.New("syslog", define("syslog", "returner", syslogReturn, "Send the return to the local syslog, as JSON."))

type syslogOptions struct {
	Level    string `arg:"level" default:"LOG_INFO"`
	Facility string `arg:"facility" default:"LOG_USER"`
	Tag      string `arg:"tag" default:"salt-minion"`
}

// The names in the order of their numbers in RFC 5424.
const (
	syslogLevels     = "EMERG ALERT CRIT ERR WARNING NOTICE INFO DEBUG"
	syslogFacilities = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP - - - - LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7"
)

func syslogReturn(_ context.Context, _ *host.Host, o syslogOptions, a returnArgs) error {
	number := func(names, name string) int {
		return slices.Index(strings.Fields(names), strings.TrimPrefix(name, "LOG_"))
	}
	level, facility := number(syslogLevels, o.Level), number(syslogFacilities, o.Facility)
	if level < 0 || facility < 0 {
		return fmt.Errorf("syslog has no level %s, or no facility %s", o.Level, o.Facility)
	}
	text, err := toJSON(a.Return)
	if err != nil {
		return err
	}
	return writeSyslog(facility<<3|level, o.Tag, text)
}
