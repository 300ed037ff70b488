// Package modules lists the execution functions and states that a minion has. Each subject is a package below it.
package modules

import (
	"natron/internal/module"
	"natron/minion/modules/cmd"
	"natron/minion/modules/hosts"
	"natron/minion/modules/service"
)

// All returns every module, in alphabetical order.
func All() []module.Module {
	return []module.Module{
		cmd.Module,
		hosts.Module,
		hosts.States,
		service.Module,
	}
}
