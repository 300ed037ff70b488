//go:build !unix

package cli

import (
	"context"
	"errors"

	"natron/internal/config"
)

func startInBackground(context.Context, *invocation) error {
	return errors.New("natron does not support --daemon on this system")
}

func backgroundChild() (detach func(), is bool) { return nil, false }

func becomeUser(_ context.Context, cfg *config.Config) error {
	if cfg.Options.Text("user") != "root" {
		return errors.New("natron does not support the option 'user' on this system")
	}
	return nil
}
