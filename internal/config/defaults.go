package config

import "natron/internal/value"

// rootedOptions are the paths that Salt puts under root_dir.
var rootedOptions = []string{
	"pki_dir", "cachedir", "sock_dir", "extension_modules", "log_file", "key_logfile", "pidfile",
	"autosign_file", "autoreject_file", "autosign_grains_dir",
}

// defaults holds what templates expect to find in opts, and what depends on the role. Any other default is
// in the tag of the field that takes the option.
func defaults(role string) *value.Dict {
	options := value.NewDict(
		"__role", role,
		"root_dir", "/",
		"pki_dir", "/etc/salt/pki/"+role,
		"cachedir", "/var/cache/salt/"+role,
		"extension_modules", "/var/cache/salt/"+role+"/extmods",
		"sock_dir", "/var/run/salt/"+role,
		"log_file", "/var/log/salt/"+role,
		"pidfile", "/var/run/salt-"+role+".pid",
		"default_include", role+".d/*.conf",
		"file_roots", value.NewDict("base", []string{"/srv/salt", "/srv/spm/salt"}),
		"pillar_roots", value.NewDict("base", []string{"/srv/pillar", "/srv/spm/pillar"}),
		"user", "root",
		"log_level", "warning",
		"transport", "zeromq",
		"renderer", "jinja|yaml",
		"hash_type", "sha256",
		"state_top", "top.sls",
		"saltenv", nil,
		"pillarenv", nil,
		"test", false,
		"failhard", false,
	)
	if role == Master {
		return options.Update(value.NewDict("file_client", "local", "interface", "0.0.0.0", "ret_port", 4506, "publish_port", 4505))
	}
	return options.Update(value.NewDict("file_client", "remote", "master", "salt", "master_port", 4506))
}
