package runners

import (
	"context"
	"errors"
	"path/filepath"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/reactor"
)

var reactorModule = module.New("reactor",
	Func("status", reactorStatus, "Count, for each rule, the events that it matched and suppressed and the firings that it made.",
		"salt-run reactor.status"),
	Func("trace", reactorTrace, "Show what led to an event or a job, what each rule made of it, and what followed.",
		"salt-run reactor.trace 4711").Output("tree"),
	Func("test", reactorTest, "Show the reactions that an event, or the past, would start. It starts none.",
		`salt-run reactor.test app/down data='{"id": "web1"}' minion=web1`, "salt-run reactor.test since=1d rules=/root/draft.conf"),
	Func("dead", reactorDead, "List the firings that failed or came too late.", "salt-run reactor.dead"),
	Func("redrive", reactorRedrive, "Run a dead letter again, past every guard and not where it had succeeded.", "salt-run reactor.redrive 4711"),
	Func("reset", reactorReset, "Close a rule's breaker and clear its windows.", "salt-run reactor.reset restart-nginx"),
	Func("reload", reactorReload, "Read the rules from the config files again. If one is wrong, the old rules go on.", "salt-run reactor.reload"),
	Func("list", reactorList, "List the rules.", "salt-run reactor.list").Ignoring("saltenv", "test"),
	Func("add", reactorAdd, "Add a rule, until the master stops.",
		"salt-run reactor.add 'salt/cloud/*/destroyed' reactors=/srv/reactor/forget.sls").Ignoring("saltenv", "test"),
	Func("delete", reactorDelete, "Delete a tag's rules, until the master stops.",
		"salt-run reactor.delete 'salt/cloud/*/destroyed'").Ignoring("saltenv", "test"),
	Func("is_leader", reactorIsLeader, "Return whether this master runs the reactor.", "salt-run reactor.is_leader"),
)

func reactorStatus(ctx context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	lines, err := m.Reactor.Status(ctx)
	return reactor.ByName(lines), err
}

type traceArgs struct {
	What string `arg:"seq,required" alias:"jid" doc:"an event's sequence number, or the id of a job or a call"`
}

func reactorTrace(ctx context.Context, m *Master, a traceArgs) (*reactor.Node, error) {
	return m.Reactor.Trace(ctx, a.What)
}

type rehearseArgs struct {
	Tag    string      `arg:"tag" doc:"the tag of a made-up event"`
	Data   *value.Dict `arg:"data" doc:"its data, as a reactor file sees it"`
	Minion string      `arg:"minion" doc:"its sender; the master by default"`
	Since  *Since      `arg:"since" doc:"instead, the events since a duration ago, an RFC 3339 time, or start"`
	Rules  string      `arg:"rules" doc:"the full path of a config file whose rules are tried in place of the running ones"`
}

func reactorTest(ctx context.Context, m *Master, a rehearseArgs) (*reactor.Rehearsed, error) {
	asked := reactor.Rehearsal{Draft: a.Rules}
	switch {
	case (a.Tag == "") == (a.Since == nil), a.Since != nil && (a.Data != nil || a.Minion != ""):
		return nil, errors.New("give either a tag, with its data and minion, or since")
	case a.Rules != "" && !filepath.IsAbs(a.Rules):
		return nil, errors.New("'rules' must be a full path, since the master reads the file")
	case a.Since != nil:
		asked.Since = a.Since.Time
	case a.Minion != "":
		asked.Event = &bus.Event{Tag: a.Tag, Data: a.Data.Copy().Set("id", a.Minion), From: bus.Sender{Kind: bus.FromMinion, Name: a.Minion}}
	default:
		asked.Event = &bus.Event{Tag: a.Tag, Data: a.Data.Copy(), From: bus.Sender{Kind: bus.FromMaster}}
	}
	return m.Reactor.Rehearse(ctx, asked)
}

func reactorDead(ctx context.Context, m *Master, _ module.NoArgs) ([]reactor.Letter, error) {
	return m.Reactor.Dead(ctx)
}

type redriveArgs struct {
	Seq  uint64 `arg:"seq,required" doc:"the dead letter's event"`
	Rule string `arg:"rule" doc:"only this rule's letter, if the event has several"`
}

func reactorRedrive(ctx context.Context, m *Master, a redriveArgs) ([]string, error) {
	return m.Reactor.Redrive(ctx, a.Seq, a.Rule, m.User)
}

type resetArgs struct {
	Name string `arg:"name,required" doc:"the rule's name"`
}

func reactorReset(ctx context.Context, m *Master, a resetArgs) (bool, error) {
	return true, m.Reactor.Reset(ctx, a.Name, m.User)
}

func reactorReload(ctx context.Context, m *Master, _ module.NoArgs) (bool, error) {
	return true, m.Reactor.Reload(ctx)
}

func reactorList(_ context.Context, m *Master, _ module.NoArgs) (*value.List, error) {
	return m.Reactor.List(), nil
}

func reactorIsLeader(_ context.Context, m *Master, _ module.NoArgs) (bool, error) {
	return m.Reactor.Leads(), nil
}

type ruleTagArgs struct {
	Event string `arg:"event,required" doc:"the rule's tag pattern"`
}

type addRuleArgs struct {
	ruleTagArgs
	Reactors any `arg:"reactors,required" doc:"a file, a list of files, or a rule's mapping"`
}

func reactorAdd(ctx context.Context, m *Master, a addRuleArgs) (*value.Dict, error) {
	if _, isMapping := a.Reactors.(*value.Dict); !isMapping {
		a.Reactors = value.NewList(value.OneOrMany(a.Reactors)...)
	}
	added, err := m.Reactor.Edit(ctx, a.Event, a.Reactors)
	return editResult(added, "The rule was added.", "The tag has a rule already."), err
}

func reactorDelete(ctx context.Context, m *Master, a ruleTagArgs) (*value.Dict, error) {
	deleted, err := m.Reactor.Edit(ctx, a.Event, nil)
	return editResult(deleted, "The rule was deleted.", "The tag has no rule."), err
}

func editResult(done bool, ifDone, ifNot string) *value.Dict {
	if done {
		return value.NewDict("status", true, "comment", ifDone)
	}
	return value.NewDict("status", false, "comment", ifNot)
}
