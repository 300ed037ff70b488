package grains

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"natron/internal/atomicfile"
)

const (
	dnsTimeout     = 2 * time.Second
	answerLifetime = 10 * time.Minute
	retryAfter     = time.Minute // when DNS gave no answer
)

// dnsCache keeps what DNS says of the host's name in a file, so that few starts wait for it.
type dnsCache struct {
	file string
	// ask gives an empty name, and no error, if DNS says that it has none.
	ask func(name string) (canonical string, addresses []netip.Addr, err error)
}

type dnsAnswer struct {
	Name, Resolver string
	Canonical      string
	Addresses      []netip.Addr
	Expires        time.Time
}

// resolve returns the host's canonical name, if DNS has one, and its addresses. An answer holds only for the same
// resolver settings.
func (c dnsCache) resolve(name, resolver string) (string, []netip.Addr) {
	var a dnsAnswer
	text, _ := os.ReadFile(c.file)
	if json.Unmarshal(text, &a) != nil || a.Name != name || a.Resolver != resolver {
		a = dnsAnswer{Name: name, Resolver: resolver}
	}
	if left := time.Until(a.Expires); left > 0 && left <= answerLifetime {
		return a.Canonical, a.Addresses
	}
	a.Expires = time.Now().Add(retryAfter)
	if canonical, addresses, err := c.ask(name); err == nil {
		a.Canonical, a.Addresses, a.Expires = canonical, addresses, time.Now().Add(answerLifetime)
	}
	// A user who cannot write the cache only has to ask again.
	if text, err := json.Marshal(a); err == nil && os.MkdirAll(filepath.Dir(c.file), 0o700) == nil {
		_ = atomicfile.Write(c.file, text, atomicfile.Options{Perm: 0o600})
	}
	return a.Canonical, a.Addresses
}

func askDNS(name string) (canonical string, addresses []netip.Addr, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), dnsTimeout)
	defer cancel()
	if canonical, err = net.DefaultResolver.LookupCNAME(ctx, name); err == nil {
		addresses, err = net.DefaultResolver.LookupNetIP(ctx, "ip", canonical)
	}
	if fault, ok := errors.AsType[*net.DNSError](err); ok && fault.IsNotFound {
		return "", nil, nil
	}
	return strings.TrimSuffix(canonical, "."), addresses, err
}
