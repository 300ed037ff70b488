package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"natron/internal/module"
)

// User is an entry of the passwd database.
type User struct {
	Name, Password     string
	UID, GID           int
	Gecos, Home, Shell string
}

// Group is an entry of the group database.
type Group struct {
	Name, Password string
	GID            int
	Members        []string
}

// User finds an account by its name or, failing that, by its id in digits. It fails with [ErrNotFound].
func (v *View) User(ctx context.Context, name string) (User, error) {
	entry, err := v.account(ctx, passwdDatabase(v.Machine), name)
	return userOf(entry), err
}

// UserByID finds an account by its id. It fails with [ErrNotFound].
func (v *View) UserByID(ctx context.Context, uid int) (User, error) {
	return v.User(ctx, strconv.Itoa(uid))
}

// Group finds a group by its name or, failing that, by its id in digits. It fails with [ErrNotFound].
func (v *View) Group(ctx context.Context, name string) (Group, error) {
	entry, err := v.account(ctx, groupDatabase(v.Machine), name)
	return groupOf(entry), err
}

// GroupByID finds a group by its id. It fails with [ErrNotFound].
func (v *View) GroupByID(ctx context.Context, gid int) (Group, error) {
	return v.Group(ctx, strconv.Itoa(gid))
}

// Users lists the accounts: the local ones, and those of any directory service that allows listing.
func (v *View) Users(ctx context.Context) ([]User, error) {
	return allAccounts(ctx, v, passwdDatabase(v.Machine), userOf)
}

// Groups lists the groups, as [View.Users] does the accounts.
func (v *View) Groups(ctx context.Context) ([]Group, error) {
	return allAccounts(ctx, v, groupDatabase(v.Machine), groupOf)
}

// GroupIDs lists the groups that a user is in, the primary one first.
func (v *View) GroupIDs(ctx context.Context, u User) ([]int, error) {
	ids := []int{u.GID}
	add := func(gid int) {
		if !slices.Contains(ids, gid) {
			ids = append(ids, gid)
		}
	}
	if usesDirectory("group") {
		out, err := v.Probe(ctx, "id", "-G", "--", u.Name)
		if err = errors.Join(err, out.Err()); err != nil {
			return nil, err
		}
		for word := range strings.FieldsSeq(out.Stdout) {
			add(number(word))
		}
		return ids, nil
	}
	table, err := groupDatabase(v.Machine).read()
	if err != nil {
		return nil, err
	}
	for _, entry := range table.entries {
		if group := groupOf(entry); slices.Contains(group.Members, u.Name) {
			add(group.GID)
		}
	}
	return ids, nil
}

// accountEntry is the fields of a line. In both databases the name is the first, and the id the third.
type accountEntry [7]string

func userOf(e accountEntry) User {
	return User{e[0], e[1], number(e[2]), number(e[3]), e[4], e[5], e[6]}
}

func groupOf(e accountEntry) Group { return Group{e[0], e[1], number(e[2]), module.SplitCommas(e[3])} }

// number gives -1, which is nobody's id, for text that is no number.
func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return n
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

type accountTable struct {
	stamp        fs.FileInfo
	entries      []accountEntry
	byName, byID map[string]int
}

func parseAccounts(text string) *accountTable {
	table := &accountTable{byName: map[string]int{}, byID: map[string]int{}}
	for line := range strings.Lines(text) {
		var entry accountEntry
		copy(entry[:], strings.SplitN(strings.TrimRight(line, "\n"), ":", len(entry)))
		if _, repeated := table.byName[entry[0]]; repeated || !isDigits(entry[2]) || strings.ContainsAny(line[:1], "#+-") {
			continue
		}
		table.byName[entry[0]] = len(table.entries)
		if _, repeated := table.byID[entry[2]]; !repeated {
			table.byID[entry[2]] = len(table.entries)
		}
		table.entries = append(table.entries, entry)
	}
	return table
}

// accountFiles keeps each database's file until it changes on disk.
type accountFiles struct{ passwd, group accountCache }

type accountCache struct {
	mu    sync.Mutex
	table *accountTable
}

type accountDatabase struct {
	name, noun string
	*accountCache
}

func passwdDatabase(m *Machine) accountDatabase {
	return accountDatabase{"passwd", "user", &Part[accountFiles](m).passwd}
}

func groupDatabase(m *Machine) accountDatabase {
	return accountDatabase{"group", "group", &Part[accountFiles](m).group}
}

func (d accountDatabase) read() (*accountTable, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	stamp, err := os.Stat("/etc/" + d.name)
	if errors.Is(err, fs.ErrNotExist) {
		return &accountTable{}, nil
	}
	if err != nil {
		return nil, err
	}
	if d.table == nil || !sameVersion(d.table.stamp, stamp) {
		text, err := os.ReadFile("/etc/" + d.name)
		if err != nil {
			return nil, err
		}
		d.table = parseAccounts(string(text))
		d.table.stamp = stamp
	}
	return d.table, nil
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// directoryAnswers holds what the system said of accounts that the files lack, until the job next runs a program.
type directoryAnswers struct{ sync.Map }

func (v *View) account(ctx context.Context, d accountDatabase, key string) (accountEntry, error) {
	table, err := d.read()
	if err != nil {
		return accountEntry{}, err
	}
	i, found := table.byName[key]
	if !found {
		i, found = table.byID[key]
	}
	if found {
		return table.entries[i], nil
	}
	answers := Memo[directoryAnswers](v)
	answer, asked := answers.Load(d.name + ":" + key)
	if !asked {
		if answer, err = v.askSystem(ctx, d, key); err != nil {
			return accountEntry{}, err
		}
		answers.Store(d.name+":"+key, answer)
	}
	if entries := answer.([]accountEntry); len(entries) > 0 {
		return entries[0], nil
	}
	return accountEntry{}, fmt.Errorf("%s '%s' %w", d.noun, key, ErrNotFound)
}

// askSystem reaches LDAP, SSSD and the like, which a program without cgo cannot ask by itself.
func (v *View) askSystem(ctx context.Context, d accountDatabase, keys ...string) ([]accountEntry, error) {
	const keyNotFound = 2
	if runtime.GOOS != "linux" {
		return askStandardLibrary(d, keys), nil
	}
	if Which("getent") == "" || slices.ContainsFunc(keys, func(key string) bool { return key == "" || key[0] == '-' }) {
		return nil, nil
	}
	out, err := v.Probe(ctx, append([]string{"getent", d.name}, keys...)...)
	if err == nil && out.Code != keyNotFound {
		err = out.Err()
	}
	return parseAccounts(out.Stdout).entries, err
}

// askStandardLibrary serves macOS and Windows, where os/user needs no cgo.
func askStandardLibrary(d accountDatabase, keys []string) (entries []accountEntry) {
	for _, key := range keys {
		findUser, findGroup := user.Lookup, user.LookupGroup
		if isDigits(key) {
			findUser, findGroup = user.LookupId, user.LookupGroupId
		}
		if d.name == "group" {
			if g, err := findGroup(key); err == nil {
				entries = append(entries, accountEntry{g.Name, "", g.Gid})
			}
		} else if u, err := findUser(key); err == nil {
			entries = append(entries, accountEntry{u.Username, "", u.Uid, u.Gid, u.Name, u.HomeDir})
		}
	}
	return entries
}

func allAccounts[T any](ctx context.Context, v *View, d accountDatabase, convert func(accountEntry) T) ([]T, error) {
	table, err := d.read()
	if err != nil {
		return nil, err
	}
	entries := table.entries
	if usesDirectory(d.name) && runtime.GOOS == "linux" {
		if entries, err = v.askSystem(ctx, d); err != nil {
			return nil, err
		}
	}
	all := make([]T, len(entries))
	for i, entry := range entries {
		all[i] = convert(entry)
	}
	return all, nil
}

// usesDirectory reports whether a database has sources besides the local ones.
func usesDirectory(database string) bool {
	text, _ := os.ReadFile("/etc/nsswitch.conf") // without it, only the files are used
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if sources, ok := strings.CutPrefix(line, database+":"); ok {
			return slices.ContainsFunc(strings.Fields(sources), func(source string) bool {
				return source != "files" && source != "systemd" && source[0] != '['
			})
		}
	}
	return runtime.GOOS != "linux"
}
