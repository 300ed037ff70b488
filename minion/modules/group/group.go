// Package group manages the machine's groups, through groupadd and its kin.
package group

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package group offers.
var Module = module.New("group",
	steps.Func("add", add, "Create a group.", "salt '*' group.add deploy gid=4500").Refusing("root", "local"),
	steps.Func("delete", remove, "Remove a group.", "salt '*' group.delete deploy").Refusing("root", "local"),
	steps.Func("chgid", chgid, "Change a group's id.", "salt '*' group.chgid deploy 4501").Refusing("root"),
	steps.Func("adduser", addUser, "Add a member to a group.", "salt '*' group.adduser deploy alice").Refusing("root"),
	steps.Func("deluser", delUser, "Take a member out of a group.", "salt '*' group.deluser deploy alice").Refusing("root"),
	steps.Func("members", setMembers, "Replace a group's members.", "salt '*' group.members deploy alice,bob").Refusing("root"),
	module.Func("info", info, "Return a group's entry, or nothing.", "salt '*' group.info deploy").Harmless().Refusing("root"),
	module.Func("getent", getent, "Return all groups.", "salt '*' group.getent").Harmless().Refusing("root").Ignoring("refresh"),
	state.Func("present", present, "Make sure that a group exists, with this id and these members.").Refusing("local"),
	state.Func("absent", absent, "Make sure that a group does not exist.").Refusing("local"),
)

type nameArg struct {
	Name string `arg:"name,required,line" doc:"the group"`
}

type addArgs struct {
	nameArg
	GID       *int `arg:"gid" doc:"its id; by default the next free one"`
	System    bool `arg:"system" doc:"take the id from the system's range"`
	NonUnique bool `arg:"non_unique" doc:"allow an id that another group has"`
}

func (a addArgs) command(program string, flags ...string) steps.Action {
	argv := append([]string{program}, flags...)
	if a.GID != nil {
		if argv = append(argv, "-g", strconv.Itoa(*a.GID)); a.NonUnique {
			argv = append(argv, "-o")
		}
	}
	return steps.Command(append(argv, "--", a.Name)...)
}

func add(a addArgs) steps.Action {
	if a.System {
		return a.command("groupadd", "-r")
	}
	return a.command("groupadd")
}

func remove(a nameArg) steps.Action { return steps.Command("groupdel", "--", a.Name) }

func chgid(a struct {
	nameArg
	GID       int  `arg:"gid,required" doc:"its new id"`
	NonUnique bool `arg:"non_unique" doc:"allow an id that another group has"`
}) steps.Action {
	return addArgs{nameArg: a.nameArg, GID: &a.GID, NonUnique: a.NonUnique}.command("groupmod")
}

type memberArgs struct {
	nameArg
	User string `arg:"username,required,word" doc:"the user"`
}

func addUser(a memberArgs) steps.Action {
	return steps.Command("gpasswd", "--add", a.User, "--", a.Name)
}

func delUser(a memberArgs) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		if g, err := h.Group(ctx, a.Name); err == nil && !slices.Contains(g.Members, a.User) {
			return nil
		}
		return steps.Command("gpasswd", "--delete", a.User, "--", a.Name)(ctx, h)
	}
}

type membersArgs struct {
	nameArg
	Members []string `arg:"members_list,commas,word" doc:"all its members"`
}

func setMembers(a membersArgs) steps.Action {
	return steps.Command("gpasswd", "--members", strings.Join(a.Members, ","), "--", a.Name)
}

func describe(g host.Group) *value.Dict {
	return value.NewDict().Set("name", g.Name).Set("passwd", g.Password).Set("gid", g.GID).Set("members", g.Members)
}

// find returns nil if there is no group of that name.
func find(ctx context.Context, v *host.View, name string) (*host.Group, error) {
	g, err := v.Group(ctx, name)
	if errors.Is(err, host.ErrNotFound) || err == nil && g.Name != name && strconv.Itoa(g.GID) == name {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &g, nil
}

func info(ctx context.Context, h *host.Host, a nameArg) (*value.Dict, error) {
	g, err := find(ctx, h.View, a.Name)
	if g == nil {
		return nil, err
	}
	return describe(*g), nil
}

func getent(ctx context.Context, h *host.Host, _ module.NoArgs) ([]*value.Dict, error) {
	groups, err := h.Groups(ctx)
	all := make([]*value.Dict, len(groups))
	for i, g := range groups {
		all[i] = describe(g)
	}
	return all, err
}

type presentArgs struct {
	addArgs
	Add     []string  `arg:"addusers,word" doc:"users who must be members"`
	Delete  []string  `arg:"delusers,word" doc:"users who must not be"`
	Members *[]string `arg:"members,word" doc:"all its members; not with addusers or delusers"`
}

func (a presentArgs) check() error {
	if a.Members != nil && len(a.Add)+len(a.Delete) > 0 {
		return errors.New("'members' cannot be combined with 'addusers' or 'delusers'")
	}
	if slices.ContainsFunc(a.Add, func(user string) bool { return slices.Contains(a.Delete, user) }) {
		return errors.New("a user is in both 'addusers' and 'delusers'")
	}
	return nil
}

func set(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// memberChanges lists the actions that lead from these members to the wanted ones.
func (a presentArgs) memberChanges(have []string) (actions []steps.Action) {
	if a.Members != nil && !slices.Equal(set(have), set(*a.Members)) {
		actions = append(actions, setMembers(membersArgs{a.nameArg, *a.Members}))
	}
	for _, user := range a.Add {
		if !slices.Contains(have, user) {
			actions = append(actions, addUser(memberArgs{a.nameArg, user}))
		}
	}
	for _, user := range a.Delete {
		if slices.Contains(have, user) {
			actions = append(actions, delUser(memberArgs{a.nameArg, user}))
		}
	}
	return actions
}

func present(ctx context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	g, err := find(ctx, v, a.Name)
	if err = errors.Join(err, a.check()); err != nil {
		return state.Plan{}, err
	}
	if g == nil {
		return state.Plan{Comment: "Group " + a.Name + " would be created", Apply: a.create}, nil
	}
	actions := a.memberChanges(g.Members)
	if a.GID != nil && *a.GID != g.GID {
		actions = append(actions, a.command("groupmod"))
	}
	var todo steps.List
	if len(actions) > 0 {
		todo.Add("Group "+a.Name, "updated", steps.All(actions...)).Reports("Final", "All changes applied successfully")
	}
	return todo.Plan("Group %s is present and up to date", a.Name), nil
}

func (a presentArgs) create(ctx context.Context, h *host.Host) (state.Outcome, error) {
	if err := add(a.addArgs)(ctx, h); err != nil {
		return state.Outcome{}, err
	}
	failure := steps.All(a.memberChanges(nil)...)(ctx, h)
	entry, err := info(ctx, h, a.nameArg)
	return state.Outcome{Comment: "New group " + a.Name + " created", Changes: entry}, errors.Join(failure, err)
}

func absent(ctx context.Context, v *host.View, a nameArg) (state.Plan, error) {
	g, err := find(ctx, v, a.Name)
	var todo steps.List
	if g != nil {
		todo.Add("Group "+a.Name, "removed", remove(a)).Reports(a.Name, "")
	}
	return todo.Plan("Group %s is not present", a.Name), err
}
