package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/shadow"
	"natron/sls/state"
)

const redacted = "XXX-REDACTED-XXX"

type presentArgs struct {
	addArgs
	OptionalGroups []string `arg:"optional_groups,commas,line" doc:"further groups that need not exist"`
	RemoveGroups   bool     `arg:"remove_groups" default:"true" doc:"take the user out of groups that are not listed, if any are"`
	AllowUIDChange bool     `arg:"allow_uid_change" doc:"change the id of a user who exists"`
	AllowGIDChange bool     `arg:"allow_gid_change" doc:"change the primary group of a user who exists"`
	passwordArgs
}

type passwordArgs struct {
	Password        string `arg:"password,line" doc:"the password's hash"`
	HashPassword    bool   `arg:"hash_password" doc:"password is the password itself, to be hashed"`
	EnforcePassword bool   `arg:"enforce_password" default:"true" doc:"also replace a password that is set"`
	EmptyPassword   bool   `arg:"empty_password" doc:"let the user in without a password"`
	Lock            *bool  `arg:"password_lock" doc:"whether the password is locked"`
	Date            *int   `arg:"date" doc:"the day of the password's last change, counted from 1970"`
	MinDays         *int   `arg:"mindays" doc:"days before the password may be changed again"`
	MaxDays         *int   `arg:"maxdays" doc:"days after which it must be"`
	InactiveDays    *int   `arg:"inactdays" doc:"days after it expires until the account is locked"`
	WarnDays        *int   `arg:"warndays" doc:"days of warning before it expires"`
	Expire          int    `arg:"expire" doc:"the day on which the account expires, counted from 1970; -1 for never"`
}

// update is what must be done to an account that exists.
type update struct {
	actions []steps.Action
	// what has the changes by the names that Salt gives them for a new account.
	what *value.Dict
}

func (u *update) add(key string, shown any, action steps.Action) {
	u.what = u.what.Copy().Set(key, shown)
	u.actions = append(u.actions, action)
}

func (a passwordArgs) given() bool { return a != passwordArgs{EnforcePassword: a.EnforcePassword} }

func (a passwordArgs) plan(name string, u *update) error {
	if !a.given() {
		return nil
	}
	have, err := shadow.Lookup(name)
	if err != nil {
		return err
	}
	hash, err := a.planHash(name, have.Hash, u)
	if a.Lock != nil && *a.Lock != strings.HasPrefix(hash, "!") {
		u.add("password_lock", *a.Lock, shadow.Lock(name, *a.Lock))
	}
	if hash != have.Hash {
		have.Changed = -2 // setting a password moves that day, so a wanted one must be set again
	}
	for _, f := range []struct {
		key   string
		field shadow.Field
		have  int
		want  *int
	}{
		{"date", shadow.LastChange, have.Changed, a.Date}, {"mindays", shadow.MinDays, have.Min, a.MinDays},
		{"maxdays", shadow.MaxDays, have.Max, a.MaxDays}, {"inactdays", shadow.InactiveDays, have.Inactive, a.InactiveDays},
		{"warndays", shadow.WarnDays, have.Warn, a.WarnDays}, {"expire", shadow.Expiry, have.Expire, new(cmp.Or(a.Expire, have.Expire))},
	} {
		if f.want != nil && *f.want != f.have {
			u.add(f.key, *f.want, shadow.Set(name, f.field, strconv.Itoa(*f.want)))
		}
	}
	return err
}

// planHash returns the hash that the account will have.
func (a passwordArgs) planHash(name, have string, u *update) (want string, err error) {
	current, neverSet := have, have == "!" || have == "!!"
	if a.Lock != nil && !strings.HasPrefix(a.Password, "!") && !neverSet {
		current = strings.TrimLeft(have, "!")
	}
	switch want = a.Password; {
	case a.EmptyPassword && current != "":
		u.add("password", "", shadow.Clear(name))
		return "", nil
	case a.EmptyPassword || want == "" || !a.EnforcePassword && !neverSet:
		return have, nil
	case a.HashPassword:
		want, err = shadow.Hash(a.Password, current)
	}
	if want == current {
		return have, err
	}
	u.add("password", redacted, shadow.SetHash(name, want))
	return want, err
}

// wantedGroups leaves out the optional groups that do not exist. It is nil if groups are not managed.
func (a presentArgs) wantedGroups(ctx context.Context, v *host.View) (*[]string, error) {
	groups := slices.Clone(a.groups())
	for _, name := range a.OptionalGroups {
		if _, err := v.Group(ctx, name); err == nil {
			groups = append(groups, name)
		} else if !errors.Is(err, host.ErrNotFound) {
			return nil, err
		}
	}
	if a.Groups == nil && len(groups) == 0 {
		return nil, nil
	}
	return &groups, nil
}

// gids gives the groups' ids in order, less those that do not count. A group that is yet to be made has -1.
func gids(ctx context.Context, v *host.View, names []string, without ...int) []int {
	var ids []int
	for _, name := range names {
		id := -1
		if group, err := v.Group(ctx, name); err == nil {
			id = group.GID
		}
		if !slices.Contains(without, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// planGroups compares ids, as two names may share one. The primary group and that of the user's name need not be listed.
func (a presentArgs) planGroups(ctx context.Context, v *host.View, have *account, u *update) {
	if a.Groups == nil {
		return
	}
	listed := slices.DeleteFunc(slices.Clone(have.Groups), func(name string) bool { return name == a.Name && !slices.Contains(*a.Groups, name) })
	now, want := gids(ctx, v, listed, have.GID), gids(ctx, v, *a.Groups, have.GID)
	if slices.ContainsFunc(want, func(id int) bool { return !slices.Contains(now, id) }) || a.RemoveGroups && len(now) != len(want) {
		o := options{"--groups", strings.Join(*a.Groups, ",")}
		o.flag("--append", !a.RemoveGroups)
		u.add("groups", *a.Groups, o.run("usermod", a.Name))
	}
}

func (a presentArgs) planIDs(ctx context.Context, v *host.View, have *account, u *update) error {
	if a.UID != "" && a.UID != strconv.Itoa(have.UID) {
		if !a.AllowUIDChange {
			return fmt.Errorf("the uid of %s is %d, not %s: set allow_uid_change to change it, which leaves files outside the home with the old one", a.Name, have.UID, a.UID)
		}
		o := options{"--uid=" + a.UID}
		o.flag("--non-unique", !a.Unique)
		u.add("uid", a.UID, o.run("usermod", a.Name))
	}
	gid := a.GID
	if a.UserGroup != nil {
		gid = a.primary(ctx, v)
	}
	if gid != "" && gid != strconv.Itoa(have.GID) && len(gids(ctx, v, []string{gid}, have.GID)) > 0 {
		if !a.AllowGIDChange {
			return fmt.Errorf("the gid of %s is %d, not %s: set allow_gid_change to change it, which leaves files outside the home with the old one", a.Name, have.GID, gid)
		}
		u.add("gid", gid, options{"--gid=" + gid}.run("usermod", a.Name))
	}
	return nil
}

func (a presentArgs) planUpdate(ctx context.Context, v *host.View, have *account) (*update, error) {
	u := &update{}
	description, err := have.gecos().with(a.gecosParts())
	if err = cmp.Or(err, a.planIDs(ctx, v, have, u)); err != nil {
		return nil, err
	}
	home := cmp.Or(a.Home, have.Home)
	for _, f := range [][3]string{{"home", have.Home, home}, {"shell", have.Shell, cmp.Or(a.Shell, have.Shell)}, {"comment", have.gecos().String(), description.String()}} {
		if key, now, want := f[0], f[1], f[2]; now != want {
			u.add(key, want, options{"--" + key, want}.run("usermod", a.Name))
		}
	}
	if a.CreateHome && home != "" && !lines.Exists(home) {
		u.add("homeDoesNotExist", home, makeHome(a.Name, home))
	}
	a.planGroups(ctx, v, have, u)
	return u, a.plan(a.Name, u)
}

func makeHome(name, home string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		u, err := h.User(ctx, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Clean(home)), 0o755)
		}
		if err == nil {
			err = os.Mkdir(home, 0o755)
		}
		if err != nil {
			return err
		}
		return os.Lchown(filepath.Clean(home), u.UID, u.GID)
	}
}

func present(ctx context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	have, err := find(ctx, v, a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	if a.Groups, err = a.wantedGroups(ctx, v); err != nil {
		return state.Plan{}, err
	}
	if have == nil {
		_, err := gecos{}.with(a.gecosParts())
		return state.Plan{Comment: "User " + a.Name + " would be created", Apply: a.create}, err
	}
	u, err := a.planUpdate(ctx, v, have)
	if err != nil || len(u.actions) == 0 {
		return state.Unchanged("User %s is present and up to date", a.Name), err
	}
	return state.Plan{
		Comment: fmt.Sprintf("These settings of user %s would be changed: %s", a.Name, strings.Join(u.what.Keys(), ", ")),
		Apply:   func(ctx context.Context, h *host.Host) (state.Outcome, error) { return a.update(ctx, h, u) },
	}, nil
}

func (a presentArgs) create(ctx context.Context, h *host.Host) (state.Outcome, error) {
	if err := add(a.addArgs)(ctx, h); err != nil {
		return state.Outcome{}, err
	}
	created, err := find(ctx, h.View, a.Name)
	if created == nil {
		return state.Outcome{}, cmp.Or(err, errors.New("useradd succeeded, but the user cannot be found"))
	}
	if !a.CreateHome {
		created.Home = ""
	}
	outcome := state.Outcome{Comment: "New user " + a.Name + " created", Changes: value.From(created).(*value.Dict)}
	var u update
	if err = a.plan(a.Name, &u); err == nil {
		err = steps.All(u.actions...)(ctx, h)
	}
	if err == nil {
		outcome.Changes.Update(u.what)
	}
	return outcome, err
}

// snapshot is all that is known of an account, with the shadow file's password in place of the passwd file's.
func (a presentArgs) snapshot(ctx context.Context, v *host.View) (*value.Dict, error) {
	found, err := find(ctx, v, a.Name)
	all := value.From(cmp.Or(found, &account{})).(*value.Dict)
	if err != nil || !a.given() {
		return all, err
	}
	entry, err := shadow.Lookup(a.Name)
	return all.Update(value.From(entry).(*value.Dict)), err
}

func (a presentArgs) update(ctx context.Context, h *host.Host, u *update) (state.Outcome, error) {
	before, err := a.snapshot(ctx, h.View)
	if err != nil {
		return state.Outcome{}, err
	}
	failure := steps.All(u.actions...)(ctx, h)
	after, err := a.snapshot(ctx, h.View)
	outcome := state.Changed("Updated user %s", a.Name)
	for key, now := range after.All() {
		if value.Equal(now, before.Get(key)) || err != nil {
			continue
		} else if key == "passwd" {
			now = redacted
		}
		outcome = outcome.With(key, now)
	}
	if failure == nil && u.what.Has("homeDoesNotExist") {
		outcome = outcome.With("home", u.what.Get("homeDoesNotExist"))
	}
	if failure != nil {
		outcome.Comment = ""
	}
	return outcome, errors.Join(failure, err)
}

func absent(ctx context.Context, v *host.View, a removeArgs) (state.Plan, error) {
	have, err := find(ctx, v, a.Name)
	if have == nil {
		return state.Unchanged("User %s is not present", a.Name), err
	}
	return state.Plan{Comment: "User " + a.Name + " would be removed", Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if err := remove(a)(ctx, h); err != nil {
			return state.Outcome{}, err
		}
		outcome := state.Changed("Removed user %s", a.Name)
		for _, group := range have.Groups {
			if _, err := h.Group(ctx, group); errors.Is(err, host.ErrNotFound) {
				outcome = outcome.With(group+" group", "removed")
			}
		}
		return outcome.With(a.Name, "removed"), nil
	}}, nil
}
