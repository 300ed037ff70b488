package grains

import (
	"errors"
	"net/netip"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"natron/internal/value"
)

func silentDNS(t *testing.T) dnsCache {
	return dnsCache{filepath.Join(t.TempDir(), "fqdn.json"), func(string) (string, []netip.Addr, error) {
		return "", nil, errors.New("timeout")
	}}
}

func TestDomainComesFromDNSAndIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dns, asked, answer := silentDNS(t), 0, ""
		fail := dns.ask
		dns.ask = func(name string) (string, []netip.Addr, error) {
			if asked++; answer == "" {
				return fail(name)
			}
			return answer, []netip.Addr{netip.MustParseAddr("192.0.2.9")}, nil
		}
		for _, step := range []struct {
			why, resolver, answer, domain string
			after                         time.Duration
			asked                         int
		}{
			{"the first start asks", "search a.test", "web.a.test", "a.test", 0, 1},
			{"the next does not", "search a.test", "web.b.test", "a.test", time.Minute, 1},
			{"an outage keeps the answer", "search a.test", "", "a.test", answerLifetime, 2},
			{"and is not waited for again", "search a.test", "", "a.test", time.Second, 2},
			{"until later", "search a.test", "web.b.test", "b.test", retryAfter, 3},
			{"new settings ask at once", "search c.test", "web.c.test", "c.test", 0, 4},
		} {
			time.Sleep(step.after)
			answer = step.answer
			g := value.NewDict()
			err := addNetwork(g, lay(t, map[string]string{"etc/resolv.conf": step.resolver}), dns, false)
			if got := shown(g, "domain fqdn_ip4"); err != nil || got != step.domain+"|['192.0.2.9']" || asked != step.asked {
				t.Errorf("%s: got %s after %d questions, %v", step.why, got, asked, err)
			}
		}
	})
}
