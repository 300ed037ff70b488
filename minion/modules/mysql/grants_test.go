package mysql

import "testing"

func TestPrivileges(t *testing.T) {
	for text, want := range map[string]string{
		"all":                             "ALL PRIVILEGES",
		"select ,lock  tables":            "SELECT, LOCK TABLES",
		"UPDATE (`a`, b`c), BACKUP_ADMIN": "UPDATE (`a`), UPDATE (`b``c`), BACKUP_ADMIN",
		"ALL ON x":                        "",
		"SELECT; DROP USER root":          "",
		"SELECT /*":                       "",
	} {
		if got, err := parsePrivileges(text); joinPrivileges(got) != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
