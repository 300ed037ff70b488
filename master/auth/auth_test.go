package auth

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"natron/internal/value"
)

func TestPasswordFiles(t *testing.T) {
	for _, c := range []struct {
		line     string
		settings *value.Dict
	}{
		{"ann:pw", value.NewDict()},
		{"pw;x;ann", value.NewDict("^field_separator", ";", "^username_field", 3, "^password_field", 1)},
		{"ann:30c952fab122c3f9759f02a6d95c3758b246b4fee239957b2d4fee46e26170c4", value.NewDict("^hashtype", "sha256")},
		{"ann:$apr1$GNRnacQe$UTzQv8OfH6Pyr21avoHY8.", value.NewDict("^filetype", "htpasswd")},
		{"ann:$6$8gMrnCBFhU8okRGE$AJgCPHaJc4IyCskFrbVg2yf4FfjQWvPlbk4CdVFmr9ABad7eNm7ROKqchcldwfz/FQx5uRLES2/8KwmfeJCdY.", value.NewDict("^filetype", "htpasswd")},
		{"ann:$2b$04$0fy/9BFfC5FP39P1wQuvT.XTjR8Q3uQYqS/oZtcwJXtEBogKJg.qW", value.NewDict("^filetype", "htpasswd")},
		{"ann:{SHA}GpHWL3ymc5liWkNopqtdSjuqYHM=", value.NewDict("^filetype", "htpasswd")},
		{"ann:other:00\nann:site:0bbd0adfb4fd99b64f3555447b6b37df", value.NewDict("^filetype", "htdigest", "^realm", "site")},
	} {
		path := filepath.Join(t.TempDir(), "users")
		if err := os.WriteFile(path, []byte("\ufeff# users\r\n\r\n"+c.line+"\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := newPasswordFile(c.settings.Set("^filename", path))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.verify(t.Context(), "ann", "pw"); err != nil {
			t.Errorf("%s: %v", c.line, err)
		}
		for _, wrong := range [][2]string{{"ann", "pw2"}, {"ann", ""}, {"bob", "pw"}} {
			if _, err := file.verify(t.Context(), wrong[0], wrong[1]); !errors.Is(err, errDenied) {
				t.Errorf("%s: %q gave %v", c.line, wrong, err)
			}
		}
	}
}

func TestWhoGetsWhichEntries(t *testing.T) {
	s := &Service{providers: map[string]*provider{"auto": {}}}
	for _, who := range []string{"*", "ann", "ci-*", "ops%"} {
		s.providers["auto"].entries = append(s.providers["auto"].entries, entry{who: who, perms: []any{who}})
	}
	for _, c := range []struct {
		name, group string
		permissive  bool
		want        string
	}{
		{"ann", "ops", false, "['ann', 'ops%']"},
		{"ann", "", true, "['*', 'ann']"},
		{"anna", "", false, "['*']"},
		{"ci-7", "", false, "['ci-*']"},
		{"ops%", "", false, "['*']"},
		{"a*", "ops", false, "['*', 'ops%']"},
	} {
		s.Permissive = c.permissive
		if got := value.Repr(value.NewList(s.userOf("auto", c.name, account{groups: []string{c.group}}).sortedPerms()...)); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestGuessingInParallelGainsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, began := newThrottle(), time.Now()
		var guesses sync.WaitGroup
		for range 10 * triesAtOnce {
			guesses.Go(func() {
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				_ = limit.try(ctx, "one source", func() error { hangUp(); return errDenied })
			})
		}
		guesses.Wait()
		if took := time.Since(began); took != 9*failureTime {
			t.Errorf("the guesses took %v by the test's clock", took)
		}
	})
}
