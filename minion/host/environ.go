package host

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// variables are changes to the environment of commands. The process's own stays as it is, since jobs share it.
type variables struct {
	mu      sync.Mutex
	changes map[string]*string // nil for one that is unset
}

func (s *variables) set(name string, text *string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changes == nil {
		s.changes = map[string]*string{}
	}
	s.changes[name] = text
}

func (s *variables) apply(env []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, text := range s.changes {
		env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
		if text != nil {
			env = append(env, name+"="+*text)
		}
	}
	return env
}

// Environ returns the environment that the job's commands start from, as NAME=value.
func (v *View) Environ() []string {
	return Memo[variables](v).apply(Part[variables](v.Machine).apply(os.Environ()))
}

// Setenv sets a variable for the rest of the job, or unsets it if text is nil. With lasting, later jobs see that too.
func (h *Host) Setenv(name string, text *string, lasting bool) {
	Memo[variables](h.View).set(name, text)
	if lasting {
		Part[variables](h.Machine).set(name, text)
	}
}
