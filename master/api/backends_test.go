package api_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"natron/internal/e2e/fleettest"
)

const slapdConfig = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
database mdb
suffix dc=test
rootdn cn=admin,dc=test
rootpw admin-pw
directory %s
`

// startDirectory runs OpenLDAP on loopback, with ann in the group ops, and returns its address.
func startDirectory(t *testing.T) (string, *ldap.Conn) {
	const program = "/usr/sbin/slapd"
	if _, err := os.Stat(program); err != nil {
		t.Skip("this needs Debian's slapd")
	}
	f := fleettest.New(t, "")
	f.Write("slapd.conf", fmt.Sprintf(slapdConfig, f.Dir))
	ip, _, _ := net.SplitHostPort(f.Address)
	address := "ldap://" + ip + ":13389"
	server := exec.CommandContext(t.Context(), program, "-d", "0", "-f", filepath.Join(f.Dir, "slapd.conf"), "-h", address)
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	conn, err := ldap.DialURL(address)
	for deadline := time.Now().Add(30 * time.Second); err != nil && time.Now().Before(deadline); conn, err = ldap.DialURL(address) {
		time.Sleep(20 * time.Millisecond)
	}
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.Bind("cn=admin,dc=test", "admin-pw"))
	for _, entry := range []string{
		"dc=test objectClass=domain dc=test",
		"ou=Groups,dc=test objectClass=organizationalUnit ou=Groups",
		"cn=ann,dc=test objectClass=person cn=ann sn=ann userPassword=ann-pw",
		"cn=ops,ou=Groups,dc=test objectClass=posixGroup cn=ops gidNumber=7 memberUid=ann",
	} {
		words := strings.Fields(entry)
		request := ldap.NewAddRequest(words[0], nil)
		for _, word := range words[1:] {
			name, text, _ := strings.Cut(word, "=")
			request.Attribute(name, []string{text})
		}
		must(t, conn.Add(request))
	}
	return address, conn
}

func TestLDAP(t *testing.T) {
	t.Parallel()
	address, directory := startDirectory(t)
	common := "netapi_enable_clients: [runner]\nexternal_auth: {ldap: {'ops%': ['@runner']}}\nauth.ldap.basedn: dc=test\nauth.ldap.uri: " + address + "\n"
	const ann = "eauth=ldap&username=ann&password=ann-pw"

	direct := start(t, "", common+"auth.ldap.binddn: 'cn={{ username }},dc=test'")
	direct.expect(200, "hi", direct.loginWith(ann), "POST /", echo)
	direct.expect(401, "failed", "", "POST /login", "eauth=ldap&username=ann&password=")

	s := start(t, "", common+"auth.ldap.binddn: cn=admin,dc=test\nauth.ldap.bindpw: admin-pw\nauth.ldap.filter: cn={{username}}")
	token := s.loginWith(ann)
	s.expect(200, "hi", token, "POST /", echo)
	s.expect(401, "failed", "", "POST /login", "eauth=ldap&username=ann&password=wrong")
	s.expect(401, "failed", "", "POST /login", "eauth=ldap&password=ann-pw&username="+url.QueryEscape("an*"))
	must(t, directory.Del(ldap.NewDelRequest("cn=ops,ou=Groups,dc=test", nil)))
	s.expect(401, "no grant covers", token, "POST /", echo)
	must(t, directory.Del(ldap.NewDelRequest("cn=ann,dc=test", nil)))
	s.expect(401, "gone or closed", token, "POST /", echo)
}

func TestPAM(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("this needs python3")
	}
	if _, err := os.Stat("/etc/pam.d"); err != nil || runtime.GOOS != "linux" {
		t.Skip("this needs Linux-PAM")
	}
	me, err := user.Current()
	must(t, err)
	group, err := user.LookupGroupId(me.Gid)
	must(t, err)
	s := start(t, "", fmt.Sprintf("netapi_enable_clients: [runner]\nauth.pam.confdir: '@DIR@/pam'\nexternal_auth: {pam: {'%s%%': ['@runner']}}", group.Name))
	const stack = "auth required pam_exec.so expose_authtok quiet /bin/sh @DIR@/check\naccount required "
	s.Write("check", `test "$(/usr/bin/tr -d '\0')" = right`)
	s.Write("pam/login", stack+"pam_permit.so\n")
	token := s.loginWith("eauth=pam&password=right&username=" + me.Username)
	s.expect(200, "hi", token, "POST /", echo)
	s.expect(401, "failed", "", "POST /login", "eauth=pam&password=wrong&username="+me.Username)
	s.Write("pam/login", stack+"pam_deny.so\n")
	s.expect(401, "gone or closed", token, "POST /", echo)
}
