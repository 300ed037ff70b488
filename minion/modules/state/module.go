// Package state holds the state.* execution functions: the ways into the compiler and the engine.
//
// A function that applies states takes the minion's one turn first, compiles pillar anew, and applies nothing
// unless the pillar and every SLS compile. The show functions need no turn.
package state

import "natron/internal/module"

// Module lists what package state offers.
var Module = module.New("state",
	onTree(module.Func("apply", apply, "Apply the named SLS files, or with none the highstate.",
		"salt '*' state.apply", "salt '*' state.apply web,db test=True")),
	onTree(module.Func("test", preview, "Show what state.apply would change.", "salt '*' state.test web")),
	onTree(module.Func("sls", sls, "Apply the named SLS files.", "salt '*' state.sls web saltenv=dev")),
	onTree(module.Func("highstate", highstate, "Apply what the top file gives this minion.", "salt '*' state.highstate")),
	onTree(module.Func("top", applyTop, "Apply what another top file gives this minion.", "salt '*' state.top other.sls")),
	onTree(module.Func("sls_id", slsID, "Apply one ID of the named SLS files, with its requisites.",
		"salt '*' state.sls_id nginx web")),
	onTree(module.Func("template", template, "Apply an SLS file that is on the minion.", "salt '*' state.template /root/fix.sls")),
	onTree(module.Func("template_str", templateText, "Apply the text of an SLS.", "salt '*' state.template_str 'a: test.nop'")),
	onTree(module.Func("high", high, "Apply high data.", `salt '*' state.high '{"vim": {"pkg": ["installed"]}}'`)).Output(""),
	module.Func("low", low, "Apply one state's low data.",
		`salt '*' state.low '{"state": "pkg", "fun": "installed", "name": "vim"}'`).Refusing("localconfig"),
	module.Func("single", single, "Apply one state function; further keywords are its arguments.",
		"salt '*' state.single pkg.installed name=vim").Refusing("localconfig").Output("highstate"),

	showing(module.Func("show_top", showTop, "List the SLS files that the top file gives this minion.", "salt '*' state.show_top")),
	showing(module.Func("show_highstate", showHighstate, "Show the high data of the highstate.", "salt '*' state.show_highstate")),
	showing(module.Func("show_lowstate", showLowstate, "Show the highstate's states in order.", "salt '*' state.show_lowstate")),
	showing(module.Func("show_states", showStates, "List the SLS files that have states in the highstate.", "salt '*' state.show_states")),
	showing(module.Func("show_state_usage", showUsage, "List the SLS files that the top file does and does not give this minion.",
		"salt '*' state.show_state_usage")),
	showing(module.Func("show_sls", showSLS, "Show the high data of the named SLS files.", "salt '*' state.show_sls web")),
	showing(module.Func("show_low_sls", showLowSLS, "Show the states of the named SLS files in order.", "salt '*' state.show_low_sls web")),
	showing(module.Func("sls_exists", slsExists, "Tell whether the named SLS files exist and compile.", "salt '*' state.sls_exists web")),
	showing(module.Func("id_exists", idExists, "Tell whether the named SLS files declare all these IDs.", "salt '*' state.id_exists nginx web")),

	module.Func("running", running, "Describe the state runs under way.", "salt '*' state.running").Harmless(),
	module.Func("pause", pause, "Make a state run wait before a state.", "salt '*' state.pause 20270101120000000000 nginx").Daemon(),
	module.Func("resume", resume, "Undo state.pause or state.soft_kill.", "salt '*' state.resume 20270101120000000000").Daemon(),
	module.Func("soft_kill", softKill, "Make a state run stop before a state.", "salt '*' state.soft_kill 20270101120000000000").Daemon(),
	module.Func("get_pauses", getPauses, "Show where state runs will wait or stop.", "salt '*' state.get_pauses").Daemon().Harmless(),
	module.Func("disable", disable, "Keep SLS files, state functions or the highstate from running.", "salt '*' state.disable highstate"),
	module.Func("enable", enable, "Undo state.disable.", "salt '*' state.enable highstate"),
	module.Func("list_disabled", listDisabled, "List what state.disable has disabled.", "salt '*' state.list_disabled").Harmless(),
	module.Func("clear_cache", clearCache, "List the cached highstates that were removed: none, since natron keeps none.",
		"salt '*' state.clear_cache").Harmless(),
)

func compiling(f *module.Function) *module.Function {
	return f.Refusing("localconfig", "cache", "force").Ignoring("env", "cache_name", "orchestration_jid")
}

func onTree(f *module.Function) *module.Function { return compiling(f).Output("highstate") }

// showing does not mark a function harmless: the templates that it renders may run commands.
func showing(f *module.Function) *module.Function { return compiling(f) }
