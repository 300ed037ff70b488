package config

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const nameLookupTimeout = 2 * time.Second

// IDFile is where a minion without an id option keeps the id that it chose, so that a new host name changes nothing.
func (c *Config) IDFile() string { return filepath.Join(c.Dir, "minion_id") }

func (c *Config) defaultID() (string, error) {
	name, err := os.Hostname()
	if c.Role == Master || err != nil {
		return name + "_master", err
	}
	var options struct {
		Caching      bool `arg:"minion_id_caching" default:"true"`
		Lowercase    bool `arg:"minion_id_lowercase"`
		RemoveDomain any  `arg:"minion_id_remove_domain"`
	}
	if err := c.Decode(&options); err != nil {
		return "", err
	}
	if options.Caching {
		text, err := os.ReadFile(c.IDFile())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if words := strings.Fields(strings.TrimPrefix(string(text), "\ufeff")); len(words) > 0 {
			return words[0], nil
		}
	}
	name = qualified(name)
	if options.Lowercase {
		name = strings.ToLower(name)
	}
	if domain, ok := options.RemoveDomain.(string); ok {
		name = strings.TrimSuffix(name, "."+domain)
	} else if options.RemoveDomain == true {
		name, _, _ = strings.Cut(name, ".")
	}
	return name, nil
}

// qualified returns the host's name with its domain, where the resolver knows one.
func qualified(name string) string {
	ctx, cancel := context.WithTimeout(context.Background(), nameLookupTimeout)
	defer cancel()
	if full, err := net.DefaultResolver.LookupCNAME(ctx, name); err == nil && strings.HasPrefix(full, name+".") {
		return strings.TrimSuffix(full, ".")
	}
	return name
}
