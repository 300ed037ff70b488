// Package shadow manages passwords and their ageing. A password or its hash never appears among a program's
// arguments.
package shadow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// Module lists what package shadow offers.
var Module = module.New("shadow",
	module.Func("info", info, "Return a user's entry in the shadow file.", "salt '*' shadow.info alice").Harmless().Refusing("root"),
	module.Func("list_users", listUsers, "List the users in the shadow file.", "salt '*' shadow.list_users").Harmless().Refusing("root"),
	module.Func("default_hash", defaultHash, "Return what stands for a password that was never set.", "salt '*' shadow.default_hash").Harmless(),
	module.Func("gen_password", genPassword, "Hash a password.", "salt '*' shadow.gen_password 'correct horse'").Harmless(),
	steps.Func("set_password", setPassword, "Set a user's password hash.", "salt '*' shadow.set_password alice '$6$salt$hash'").Refusing("root").Ignoring("use_usermod"),
	onUser("del_password", "Let a user in without a password.", Clear),
	onUser("lock_password", "Lock a user's password.", func(name string) steps.Action { return Lock(name, true) }),
	onUser("unlock_password", "Unlock a user's password.", func(name string) steps.Action { return Lock(name, false) }),
	ageing("date", LastChange, "Set the day of a password's last change."),
	ageing("mindays", MinDays, "Set the days before a password may be changed again."),
	ageing("maxdays", MaxDays, "Set the days after which a password must be changed."),
	ageing("warndays", WarnDays, "Set the days of warning before a password expires."),
	ageing("inactdays", InactiveDays, "Set the days after a password expires until the account is locked."),
	ageing("expire", Expiry, "Set the day on which an account expires."),
)

// Entry is a line of the shadow file. Days are counted from 1970, and -1 is an empty field.
type Entry struct {
	Name     string `value:"name"`
	Hash     string `value:"passwd"`
	Changed  int    `value:"lstchg"`
	Min      int    `value:"min"`
	Max      int    `value:"max"`
	Warn     int    `value:"warn"`
	Inactive int    `value:"inact"`
	Expire   int    `value:"expire"`
}

// Field is one of an entry's numbers, as the option of chage that sets it.
type Field string

// The fields.
const (
	LastChange   Field = "--lastday"
	MinDays      Field = "--mindays"
	MaxDays      Field = "--maxdays"
	WarnDays     Field = "--warndays"
	InactiveDays Field = "--inactive"
	Expiry       Field = "--expiredate"
)

func entries() ([]Entry, error) {
	all, err := lines.Read("/etc/shadow")
	var found []Entry
	for _, line := range all {
		if f := strings.Split(line, ":"); len(f) >= 8 {
			found = append(found, Entry{f[0], f[1], days(f[2]), days(f[3]), days(f[4]), days(f[5]), days(f[6]), days(f[7])})
		}
	}
	return found, err
}

func days(field string) int {
	if n, err := strconv.Atoi(field); err == nil {
		return n
	}
	return -1
}

// Lookup returns the zero Entry for a user who has none.
func Lookup(name string) (Entry, error) {
	all, err := entries()
	if i := slices.IndexFunc(all, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return all[i], err
	}
	return Entry{}, err
}

type nameArg struct {
	Name string `arg:"name,required,word" doc:"the user"`
}

func info(_ context.Context, _ *host.Host, a nameArg) (any, error) {
	e, err := Lookup(a.Name)
	if e.Name == "" {
		return map[string]string{"name": "", "passwd": "", "lstchg": "", "min": "", "max": "", "warn": "", "inact": "", "expire": ""}, err
	}
	return e, err
}

func listUsers(context.Context, *host.Host, module.NoArgs) (names []string, err error) {
	all, err := entries()
	for _, e := range all {
		names = append(names, e.Name)
	}
	slices.Sort(names)
	return names, err
}

func defaultHash(context.Context, *host.Host, module.NoArgs) (string, error) { return "!", nil }

func onUser(name, doc string, action func(string) steps.Action) *module.Function {
	return steps.Func(name, func(a nameArg) steps.Action { return action(a.Name) }, doc, "salt '*' shadow."+name+" alice").Refusing("root")
}

func ageing(name string, field Field, doc string) *module.Function {
	return steps.Func("set_"+name, func(a struct {
		nameArg
		Days string `arg:"days,required,line" alias:"date,mindays,maxdays,warndays,inactdays,expire" doc:"a number of days, or for a day also YYYY-MM-DD; -1 for none"`
	}) steps.Action {
		return Set(a.Name, field, a.Days)
	}, doc, "salt '*' shadow.set_"+name+" alice 90").Refusing("root")
}

// Set is the action of setting one field.
func Set(name string, field Field, days string) steps.Action {
	return steps.Command("chage", string(field)+"="+days, "--", name)
}

// Clear is the action of emptying a password.
func Clear(name string) steps.Action { return steps.Command("passwd", "-d", "--", name) }

// Lock is the action of locking or unlocking a password.
func Lock(name string, locked bool) steps.Action {
	return steps.Command("passwd", map[bool]string{true: "-l", false: "-u"}[locked], "--", name)
}

// SetHash is the action of setting a password's hash.
func SetHash(name, hash string) steps.Action {
	if strings.ContainsAny(name+hash, ":\n") {
		return steps.Fail(errors.New("neither a name nor a password's hash may hold a colon or a line break"))
	}
	return steps.Feed(name+":"+hash+"\n", "chpasswd", "--encrypted")
}

func setPassword(a struct {
	nameArg
	Hash string `arg:"password,required,line" doc:"the hash"`
}) steps.Action {
	return SetHash(a.Name, a.Hash)
}

type algorithm struct {
	prefix string
	new    func() crypt.Crypter
}

func algorithms() map[string]algorithm {
	return map[string]algorithm{"md5": {"$1$", md5_crypt.New}, "sha256": {"$5$", sha256_crypt.New}, "sha512": {"$6$", sha512_crypt.New}}
}

type genArgs struct {
	Password  string `arg:"password,required" doc:"the password"`
	Salt      string `arg:"crypt_salt,word" doc:"the salt; by default a random one"`
	Algorithm string `arg:"algorithm" default:"sha512" doc:"sha512, sha256 or md5"`
}

func genPassword(_ context.Context, _ *host.Host, a genArgs) (string, error) { return a.hash() }

func (a genArgs) hash() (string, error) {
	algorithm, ok := algorithms()[a.Algorithm]
	if !ok {
		return "", fmt.Errorf("the algorithm '%s' is not supported: use sha512, sha256 or md5", a.Algorithm)
	}
	return algorithm.new().Generate([]byte(a.Password), []byte(algorithm.prefix+cmp.Or(a.Salt, rand.Text()[:16])))
}

// Hash returns current if that is a hash of password, and otherwise a new one.
func Hash(password, current string) (string, error) {
	for _, algorithm := range algorithms() {
		if strings.HasPrefix(current, algorithm.prefix) && algorithm.new().Verify(current, []byte(password)) == nil {
			return current, nil
		}
	}
	return genArgs{Password: password, Algorithm: "sha512"}.hash()
}
