package cli

import (
	"context"
	"os"

	"natron/deploy/demo"
)

func runDemo(ctx context.Context, in *invocation) error {
	keep := in.flags.Bool("keep", false, "leave the fleet running, and print commands to try on it")
	args, err := in.parse()
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return in.usageError("%q is not an option", args[0])
	}
	return demo.Run(ctx, in.stdout, demo.Options{Keep: *keep, Color: isTerminal(in.stdout) && os.Getenv("NO_COLOR") == ""})
}
