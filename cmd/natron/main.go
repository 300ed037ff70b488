// Natron is an event-driven automation hub that takes Salt's place. It acts as the command that it is named
// after, such as salt-master or salt-call.
package main

import (
	"os"

	"natron/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
