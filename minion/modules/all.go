// Package modules lists the execution functions and states that a minion has. Each subject is a package below it.
package modules

import (
	"natron/internal/module"
	"natron/minion/modules/cmd"
	"natron/minion/modules/config"
	"natron/minion/modules/cron"
	"natron/minion/modules/defaults"
	"natron/minion/modules/file"
	"natron/minion/modules/grains"
	"natron/minion/modules/group"
	"natron/minion/modules/hosts"
	"natron/minion/modules/log"
	"natron/minion/modules/match"
	modulestate "natron/minion/modules/module"
	"natron/minion/modules/pillar"
	"natron/minion/modules/pkg"
	"natron/minion/modules/pkgrepo"
	"natron/minion/modules/service"
	"natron/minion/modules/shadow"
	"natron/minion/modules/ssh"
	"natron/minion/modules/state"
	"natron/minion/modules/test"
	"natron/minion/modules/user"
)

// All returns every module, in alphabetical order.
func All() []module.Module {
	return []module.Module{
		cmd.Module,
		config.Module,
		cron.Module,
		defaults.Module,
		file.Module,
		grains.Module,
		group.Module,
		hosts.Module,
		hosts.States,
		log.Module,
		match.Module,
		modulestate.Module,
		pillar.Module,
		pkg.Module,
		pkgrepo.Functions,
		pkgrepo.Module,
		service.Module,
		shadow.Module,
		ssh.Auth,
		ssh.KnownHosts,
		ssh.Module,
		state.Module,
		test.Module,
		user.Module,
	}
}
