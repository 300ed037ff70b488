// Package modules lists the execution functions and states that a minion has. Each subject is a package below it.
package modules

import (
	"natron/internal/module"
	"natron/minion/modules/archive"
	"natron/minion/modules/cmd"
	"natron/minion/modules/config"
	"natron/minion/modules/cp"
	"natron/minion/modules/cron"
	"natron/minion/modules/defaults"
	"natron/minion/modules/dig"
	"natron/minion/modules/disk"
	"natron/minion/modules/dnsutil"
	"natron/minion/modules/environ"
	"natron/minion/modules/file"
	"natron/minion/modules/git"
	"natron/minion/modules/grains"
	"natron/minion/modules/group"
	"natron/minion/modules/hashutil"
	"natron/minion/modules/hosts"
	"natron/minion/modules/http"
	"natron/minion/modules/ini"
	"natron/minion/modules/log"
	"natron/minion/modules/loop"
	"natron/minion/modules/match"
	modulestate "natron/minion/modules/module"
	"natron/minion/modules/network"
	"natron/minion/modules/pillar"
	"natron/minion/modules/pkg"
	"natron/minion/modules/pkgrepo"
	"natron/minion/modules/ps"
	"natron/minion/modules/random"
	"natron/minion/modules/service"
	"natron/minion/modules/shadow"
	"natron/minion/modules/slsutil"
	"natron/minion/modules/ssh"
	"natron/minion/modules/state"
	"natron/minion/modules/status"
	"natron/minion/modules/sys"
	"natron/minion/modules/system"
	"natron/minion/modules/test"
	"natron/minion/modules/user"
)

// All returns every module, in alphabetical order.
func All() []module.Module {
	return []module.Module{
		archive.Module,
		cmd.Module,
		config.Module,
		cp.Module,
		cron.Module,
		defaults.Module,
		dig.Module,
		disk.Module,
		dnsutil.Module,
		environ.Module,
		file.Module,
		git.Module,
		grains.Module,
		group.Module,
		hashutil.Module,
		hosts.Module,
		hosts.States,
		http.Module,
		ini.Module,
		log.Module,
		loop.Module,
		match.Module,
		modulestate.Module,
		network.Module,
		pillar.Module,
		pkg.Module,
		pkgrepo.Functions,
		pkgrepo.Module,
		ps.Module,
		random.Module,
		service.Module,
		shadow.Module,
		slsutil.Module,
		ssh.Auth,
		ssh.KnownHosts,
		ssh.Module,
		state.Module,
		status.Module,
		sys.Module,
		system.Module,
		test.Module,
		user.Module,
	}
}
