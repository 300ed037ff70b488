// Package user manages the machine's accounts, through useradd and its kin.
package user

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package user offers.
var Module = module.New("user",
	steps.Func("add", add, "Create an account.", "salt '*' user.add alice shell=/bin/bash").Refusing("root", "local").Ignoring("loginclass"),
	steps.Func("delete", remove, "Remove an account.", "salt '*' user.delete alice remove=True").Refusing("root", "local"),
	modifier("chuid", "--uid", "Change a user's id.", "4376"),
	modifier("chgid", "--gid", "Change a user's primary group.", "4376"),
	modifier("chshell", "--shell", "Change a user's shell.", "/bin/zsh"),
	modifier("rename", "--login", "Change a user's name.", "alicia"),
	steps.Func("chhome", chhome, "Change a user's home.", "salt '*' user.chhome alice /srv/alice persist=True").Refusing("root"),
	steps.Func("chgroups", chgroups, "Change a user's further groups.", "salt '*' user.chgroups alice adm,staff append=True").Refusing("root"),
	gecosModifier("chfullname", 0, "Change a user's full name."),
	gecosModifier("chroomnumber", 1, "Change a user's room number."),
	gecosModifier("chworkphone", 2, "Change a user's number at work."),
	gecosModifier("chhomephone", 3, "Change a user's number at home."),
	gecosModifier("chother", 4, "Change the last part of a user's description."),
	module.Func("info", Info, "Return a user's entry, or nothing.", "salt '*' user.info alice").Harmless().Refusing("root"),
	module.Func("getent", getent, "Return all users.", "salt '*' user.getent").Harmless().Refusing("root").Ignoring("refresh"),
	module.Func("list_users", listUsers, "List the users' names.", "salt '*' user.list_users").Harmless().Refusing("root"),
	module.Func("list_groups", listGroups, "List a user's groups.", "salt '*' user.list_groups alice").Harmless(),
	module.Func("primary_group", primaryGroup, "Name a user's primary group.", "salt '*' user.primary_group alice").Harmless(),
	state.Func("present", present, "Make sure that an account exists, with these settings.").Refusing("local").
		Ignoring("loginclass", "win_homedrive", "win_profile", "win_logonscript", "win_description"),
	state.Func("absent", absent, "Make sure that an account does not exist.").Refusing("local"),
)

// Args name a user.
type Args struct {
	Name string `arg:"name,required,line" doc:"the user"`
}

// account is a user as Salt shows one.
type account struct {
	GID        int      `value:"gid"`
	Groups     []string `value:"groups"`
	Home       string   `value:"home"`
	Name       string   `value:"name"`
	Password   string   `value:"passwd"`
	Shell      string   `value:"shell"`
	UID        int      `value:"uid"`
	FullName   string   `value:"fullname"`
	RoomNumber string   `value:"roomnumber"`
	WorkPhone  string   `value:"workphone"`
	HomePhone  string   `value:"homephone"`
	Other      string   `value:"other"`
}

// gecos is the five parts of a user's description.
type gecos [5]string

func (g gecos) String() string { return strings.TrimRight(strings.Join(g[:], ","), ",") }

func (a *account) gecos() gecos {
	return gecos{a.FullName, a.RoomNumber, a.WorkPhone, a.HomePhone, a.Other}
}

// with replaces the parts that are given.
func (g gecos) with(parts [5]*string) (gecos, error) {
	for i, part := range parts {
		if part != nil {
			g[i] = *part
		}
	}
	if strings.Contains(strings.Join(g[:3], ""), ",") {
		return g, errors.New("'fullname', 'roomnumber' and 'workphone' must not hold a comma")
	}
	// A comma in the fourth part, which Salt allows, moves the rest into the fifth.
	copy(g[:], strings.SplitN(g.String()+",,,,", ",", len(g)))
	g[4] = strings.TrimRight(g[4], ",")
	return g, nil
}

func describe(ctx context.Context, v *host.View, u host.User) (*account, error) {
	var g gecos
	copy(g[:], strings.SplitN(u.Gecos, ",", len(g)))
	a := &account{u.GID, nil, u.Home, u.Name, u.Password, u.Shell, u.UID, g[0], g[1], g[2], g[3], g[4]}
	ids, err := v.GroupIDs(ctx, u)
	for _, id := range ids {
		if group, err := v.GroupByID(ctx, id); err == nil {
			a.Groups = append(a.Groups, group.Name)
		} else if !errors.Is(err, host.ErrNotFound) {
			return nil, err
		}
	}
	slices.Sort(a.Groups)
	return a, err
}

// find returns nil if there is no user of that name.
func find(ctx context.Context, v *host.View, name string) (*account, error) {
	u, err := v.User(ctx, name)
	if errors.Is(err, host.ErrNotFound) || err == nil && u.Name != name && strconv.Itoa(u.UID) == name {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return describe(ctx, v, u)
}

// Info returns a dict, which is empty if there is no such user.
func Info(ctx context.Context, h *host.Host, a Args) (any, error) {
	found, err := find(ctx, h.View, a.Name)
	if found == nil {
		return struct{}{}, err
	}
	return found, err
}

func getent(ctx context.Context, h *host.Host, _ module.NoArgs) ([]*account, error) {
	users, err := h.Users(ctx)
	all := make([]*account, len(users))
	for i := 0; err == nil && i < len(users); i++ {
		all[i], err = describe(ctx, h.View, users[i])
	}
	return all, err
}

func listUsers(ctx context.Context, h *host.Host, _ module.NoArgs) (names []string, err error) {
	users, err := h.Users(ctx)
	for _, u := range users {
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return names, err
}

func listGroups(ctx context.Context, h *host.Host, a Args) ([]string, error) {
	found, err := find(ctx, h.View, a.Name)
	return cmp.Or(found, &account{}).Groups, err
}

func primaryGroup(ctx context.Context, h *host.Host, a Args) (string, error) {
	u, err := h.User(ctx, a.Name)
	if err != nil {
		return "", err
	}
	group, err := h.GroupByID(ctx, u.GID)
	return group.Name, err
}

type addArgs struct {
	Args
	UID        string    `arg:"uid,word" doc:"the user's id; by default the next free one"`
	GID        string    `arg:"gid,line" doc:"the primary group, by id or name"`
	Groups     *[]string `arg:"groups,commas,line" doc:"the further groups"`
	Home       string    `arg:"home,line" doc:"the home folder"`
	Shell      string    `arg:"shell,line" doc:"the login shell"`
	Unique     bool      `arg:"unique" default:"true" doc:"refuse an id that another user has"`
	System     bool      `arg:"system" doc:"take the id from the system's range"`
	FullName   *string   `arg:"fullname,line" doc:"the user's full name"`
	RoomNumber *string   `arg:"roomnumber,line" doc:"the user's room"`
	WorkPhone  *string   `arg:"workphone,line" doc:"the user's number at work"`
	HomePhone  *string   `arg:"homephone,line" doc:"the user's number at home"`
	Other      *string   `arg:"other,line" doc:"the rest of the description"`
	CreateHome bool      `arg:"createhome" default:"true" doc:"create the home folder"`
	NoLogInit  bool      `arg:"nologinit" doc:"leave the user out of the lastlog and faillog databases"`
	UserGroup  *bool     `arg:"usergroup" doc:"whether to make a primary group of the user's name; by default as login.defs says"`
}

func (a addArgs) gecosParts() [5]*string {
	return [5]*string{a.FullName, a.RoomNumber, a.WorkPhone, a.HomePhone, a.Other}
}

func (a addArgs) groups() []string { return *cmp.Or(a.Groups, new([]string)) }

// options are the arguments of useradd or usermod.
type options []string

func (o *options) set(flag, text string) { o.flag(flag+"="+text, text != "") }

func (o *options) flag(flag string, on bool) {
	if on {
		*o = append(*o, flag)
	}
}

func (o options) run(program, name string) steps.Action {
	return steps.Command(slices.Concat([]string{program}, o, []string{"--", name})...)
}

// primary is the group that the arguments ask for. One of the user's name is taken if they ask for that and it exists.
func (a addArgs) primary(ctx context.Context, v *host.View) string {
	if a.GID == "" && (a.UserGroup != nil && *a.UserGroup || a.UserGroup == nil && slices.Contains(a.groups(), a.Name)) {
		if _, err := v.Group(ctx, a.Name); err == nil {
			return a.Name
		}
	}
	return a.GID
}

func add(a addArgs) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		description, err := gecos{}.with(a.gecosParts())
		if err != nil {
			return err
		}
		var o options
		primary := a.primary(ctx, h.View)
		o.set("--uid", a.UID)
		o.set("--gid", primary)
		// Salt lists a user as a member of the primary group only beside others.
		if len(gids(ctx, h.View, a.groups(), gids(ctx, h.View, []string{primary}, -1)...)) > 0 {
			o.set("--groups", strings.Join(a.groups(), ","))
		}
		o.set("--home-dir", a.Home)
		o.set("--shell", a.Shell)
		o.set("--comment", description.String())
		o.flag("--user-group", primary == "" && a.UserGroup != nil && *a.UserGroup)
		o.flag("--no-user-group", a.UserGroup != nil && !*a.UserGroup)
		o.flag("--create-home", a.CreateHome)
		o.flag("--no-create-home", !a.CreateHome)
		o.flag("--non-unique", !a.Unique && a.UID != "")
		o.flag("--system", a.System)
		o.flag("--no-log-init", a.NoLogInit)
		return o.run("useradd", a.Name)(ctx, h)
	}
}

type removeArgs struct {
	Args
	Purge bool `arg:"remove" alias:"purge" doc:"remove the home folder and the mail too"`
	Force bool `arg:"force" doc:"even if the user is logged in"`
}

func remove(a removeArgs) steps.Action {
	var o options
	o.flag("--remove", a.Purge)
	o.flag("--force", a.Force)
	return o.run("userdel", a.Name)
}

func modifier(name, flag, doc, example string) *module.Function {
	return steps.Func(name, func(a struct {
		Args
		Value string `arg:"value,required,line" alias:"uid,gid,shell,new_name" doc:"the new value"`
	}) steps.Action {
		return options{flag + "=" + a.Value}.run("usermod", a.Name)
	}, doc, "salt '*' user."+name+" alice "+example).Refusing("root")
}

func gecosModifier(name string, part int, doc string) *module.Function {
	return steps.Func(name, func(a struct {
		Args
		Value string `arg:"value,line" alias:"fullname,roomnumber,workphone,homephone,other" doc:"the new text"`
	}) steps.Action {
		return func(ctx context.Context, h *host.Host) error {
			var parts [5]*string
			parts[part] = &a.Value
			found, err := find(ctx, h.View, a.Name)
			description, bad := cmp.Or(found, &account{}).gecos().with(parts)
			if err = cmp.Or(err, bad); err != nil {
				return err
			}
			return options{"--comment", description.String()}.run("usermod", a.Name)(ctx, h)
		}
	}, doc, "salt '*' user."+name+" alice 'new text'").Refusing("root")
}

func chhome(a struct {
	Args
	Home    string `arg:"home,required,line" doc:"the new home"`
	Persist bool   `arg:"persist" doc:"move the files there"`
}) steps.Action {
	o := options{"--home=" + a.Home}
	o.flag("--move-home", a.Persist)
	return o.run("usermod", a.Name)
}

func chgroups(a struct {
	Args
	Groups []string `arg:"groups,commas,line" doc:"the groups"`
	Append bool     `arg:"append" doc:"keep the present ones too"`
}) steps.Action {
	o := options{"--groups", strings.Join(a.Groups, ",")}
	o.flag("--append", a.Append)
	return o.run("usermod", a.Name)
}
