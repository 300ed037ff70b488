// Package file manages files, folders and links: the file states and functions.
//
// Content is written as package atomicfile describes, so a failure leaves the old file whole. A file that is right
// already is read and compared, but neither fetched nor written. Edits hold a lock, and keep a file's line ends.
// Nothing that is to be replaced is removed before its replacement is complete.
package file

import (
	"io/fs"
	"path/filepath"
	"slices"

	"natron/internal/module"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists what package file offers.
var Module = module.New("file", slices.Concat(states(), readers(), writers())...)

func states() []*module.Function {
	all := []*module.Function{
		state.Func("managed", managed, "Give a file its content, owner and mode.").Refusing("selinux").Refusing(source.SignatureArguments()...),
		state.Func("directory", directory, "Make sure that a folder exists, with its owner and mode."),
		state.Func("recurse", recurse, "Copy a salt:// folder.").Ignoring("keep_source", "makedirs").Refusing("selinux", "encoding"),
		state.Func("serialize", serialize, "Write data to a file as YAML, JSON or another format."),
		state.Func("symlink", symlink, "Make sure that a symbolic link exists.").Ignoring("follow_symlinks").Refusing("disallow_copy_and_unlink"),
		state.Func("hardlink", hardlink, "Make sure that a file has a further name."),
		state.Func("absent", absent, "Remove a file, a link, or a folder with all that it holds."),
		state.Func("exists", exists, "Fail unless a path exists."),
		state.Func("missing", missing, "Fail if a path exists."),
		state.Func("touch", planTouch, "Create an empty file, or set a file's times.").Lenient(false),
		state.Func("copy", planCopy, "Copy a local file or folder, unless the copy exists."),
		state.Func("rename", planRename, "Move a file or folder, unless it has been moved."),
		state.Func("append", planAppend, "Add the texts that a file lacks at its end.").Lenient(false),
		state.Func("prepend", planPrepend, "Add the texts that a file lacks at its start.").Lenient(false),
		state.Func("replace", planReplace, "Replace what a regular expression matches in a file.").Ignoring("bufsize").Lenient(false),
		state.Func("blockreplace", planBlock, "Manage the text between two markers.").Lenient(false),
		state.Func("line", planLine, "Insert, replace or delete one line.").Lenient(false),
		state.Func("comment", planToggle(true), "Comment out the lines that match.").Lenient(false),
		state.Func("uncomment", planToggle(false), "Take the comment sign from the lines that match.").Lenient(false),
		state.Func("keyvalue", keyValue, "Set keys in a file of key and value lines.").Refusing("search_only").Lenient(false),
		state.Func("accumulated", accumulated, "Collect text for a later file.managed template or file.blockreplace."),
		state.Func("cached", cached, "Fetch a source into the minion's cache.").Refusing(source.SignatureArguments()...),
		state.Func("not_cached", notCached, "Remove a source from the minion's cache."),
		state.Func("decode", decode, "Write base64 data to a file.").Ignoring("checksum"),
	}
	for _, f := range all {
		f.Refusing("win_owner", "win_perms", "win_deny_perms", "win_perms_reset").Ignoring("win_inheritance", "env")
	}
	return all
}

func readers() []*module.Function {
	all := []*module.Function{
		module.Func("read", read, "Return a file's content.", "salt '*' file.read /etc/motd"),
		module.Func("seek_read", seekRead, "Return part of a file.", "salt '*' file.seek_read /var/log/syslog 4096 0"),
		module.Func("stats", stats, "Describe a file.", "salt '*' file.stats /etc/passwd"),
		module.Func("lstat", lstat, "Describe a file or a link with the fields of lstat.", "salt '*' file.lstat /etc/localtime"),
		module.Func("statvfs", statvfs, "Describe the file system that holds a path.", "salt '*' file.statvfs /var"),
		module.Func("access", mayAccess, "Say whether the minion may read, write or run a file.", "salt '*' file.access /etc/shadow r"),
		module.Func("diskusage", diskUsage, "Add up the sizes of the files below a path.", "salt '*' file.diskusage /var/log"),
		module.Func("get_hash", getHash, "Return a file's hash.", "salt '*' file.get_hash /etc/passwd").Ignoring("chunk_size"),
		module.Func("get_sum", getSum, "Return a file's hash, or 'File not found'.", "salt '*' file.get_sum /etc/passwd sha512"),
		module.Func("check_hash", checkHash, "Say whether a file has a hash.", "salt '*' file.check_hash /etc/motd md5:d41d8cd98f00b204e9800998ecf8427e"),
		module.Func("get_source_sum", getSourceSum, "Work out the hash that a source_hash stands for.", "salt '*' file.get_source_sum /tmp/app.tgz source_hash=salt://app/SUMS"),
		module.Func("get_diff", getDiff, "Compare two files or URLs.", "salt '*' file.get_diff /etc/motd salt://motd"),
		module.Func("search", search, "Say whether a regular expression matches in a file.", "salt '*' file.search /etc/hosts '^127'").Ignoring("bufsize"),
		module.Func("contains", contains, "Say whether a file holds a text.", "salt '*' file.contains /etc/hosts localhost"),
		module.Func("contains_regex", containsRegex, "As file.search, but False for a missing file.", "salt '*' file.contains_regex /etc/hosts '^127'").Refusing("lchar"),
		module.Func("grep", grep, "Run grep; the result is that of cmd.run_all.", "salt '*' file.grep /etc/passwd root"),
		module.Func("readlink", readlink, "Return what a symbolic link points to.", "salt '*' file.readlink /etc/localtime"),
		module.Func("readdir", readdir, "List a folder, with . and .. first.", "salt '*' file.readdir /etc"),
		module.Func("path_exists_glob", pathExistsGlob, "Say whether any path matches a glob.", "salt '*' file.path_exists_glob '/etc/pam*/common-*'"),
		module.Func("lsattr", lsattr, "List a file's attributes.", "salt '*' file.lsattr /etc/resolv.conf"),
		module.Func("list_backups", listBackups, "List a file's backups, the newest first.", "salt '*' file.list_backups /etc/motd").Alias("list_backup"),
		module.Func("user_to_uid", userToUID, "Return a user's id, or ''.", "salt '*' file.user_to_uid root"),
		module.Func("uid_to_user", uidToUser, "Return the name for a user id, or ''.", "salt '*' file.uid_to_user 0"),
		module.Func("group_to_gid", groupToGID, "Return a group's id, or ''.", "salt '*' file.group_to_gid root"),
		module.Func("gid_to_group", gidToGroup, "Return the name for a group id, or ''.", "salt '*' file.gid_to_group 0"),
		module.Func("join", join, "Join the parts of a path.", "salt '*' file.join / usr local"),
		statField("get_user", "user", "the name of a file's owner"),
		statField("get_uid", "uid", "the id of a file's owner"),
		statField("get_group", "group", "the name of a file's group"),
		statField("get_gid", "gid", "the id of a file's group"),
		statField("get_mode", "mode", "a file's permissions in octal"),
		fileTest("file_exists", "a regular file", true, ofType("file")),
		fileTest("directory_exists", "a folder", true, fs.FileInfo.IsDir),
		fileTest("is_link", "a symbolic link", false, isLink),
		fileTest("is_hardlink", "a file with further names", false, hasMoreNames),
		fileTest("is_blkdev", "a block device", true, ofType("block")),
		fileTest("is_chrdev", "a character device", true, ofType("char")),
		fileTest("is_fifo", "a named pipe", true, ofType("pipe")),
		pathFunc("basename", "Return the last part of a path.", basename),
		pathFunc("dirname", "Return a path without its last part.", dirname),
		pathFunc("normpath", "Return the shortest form of a path.", filepath.Clean),
	}
	for _, f := range all {
		f.Harmless()
	}
	return all
}

func writers() []*module.Function {
	return []*module.Function{
		module.Func("write", writeLines, "Make lines a file's whole content.", "salt '*' file.write /etc/motd 'one line' 'another'"),
		module.Func("append", appendLines, "Add lines at a file's end.", "salt '*' file.append /etc/motd 'one line'"),
		module.Func("prepend", prependLines, "Add lines at a file's start.", "salt '*' file.prepend /etc/motd 'one line'"),
		module.Func("replace", replace, "Replace what a regular expression matches, and return the differences.", "salt '*' file.replace /etc/motd pattern=old repl=new").Ignoring("bufsize", "preserve_inode"),
		module.Func("blockreplace", blockReplace, "Replace the text between two markers.", "salt '*' file.blockreplace /etc/hosts '# begin' '# end' '10.0.0.1 db'"),
		module.Func("line", line, "Insert, replace or delete one line.", "salt '*' file.line /etc/hosts match=old-db mode=delete"),
		module.Func("comment", runToggle(true), "Comment out the lines that match.", "salt '*' file.comment /etc/modules pcspkr"),
		module.Func("uncomment", runToggle(false), "Take the comment sign from the lines that match.", "salt '*' file.uncomment /etc/modules pcspkr"),
		module.Func("comment_line", commentLine, "Comment or uncomment the lines that match.", "salt '*' file.comment_line /etc/modules pcspkr cmnt=False"),
		module.Func("seek_write", seekWrite, "Overwrite part of a file, in place.", "salt '*' file.seek_write /tmp/data text 4096"),
		module.Func("truncate", truncate, "Cut or extend a file to a size.", "salt '*' file.truncate /var/log/app.log 0"),
		module.Func("touch", touch, "Create an empty file, or set a file's times.", "salt '*' file.touch /run/ready"),
		module.Func("mkdir", mkdir, "Make a folder and its parents.", "salt '*' file.mkdir /srv/app/logs").Alias("makedirs_perms"),
		module.Func("makedirs", makeDirs, "Make the folders above a path.", "salt '*' file.makedirs /srv/app/logs/"),
		module.Func("chown", chown(true), "Set a file's owner and group; None means success.", "salt '*' file.chown /srv/app www-data www-data"),
		module.Func("lchown", chown(false), "As file.chown, but of a link itself.", "salt '*' file.lchown /srv/current www-data www-data"),
		module.Func("chgrp", chgrp, "Set a file's group; None means success.", "salt '*' file.chgrp /srv/app adm"),
		module.Func("set_mode", setMode, "Set a file's permissions.", "salt '*' file.set_mode /etc/motd 0644"),
		module.Func("chattr", chattr, "Add or remove attributes of files.", "salt '*' file.chattr /etc/resolv.conf operator=add attributes=i"),
		module.Func("copy", copyFile, "Copy a file or a folder, with owner and mode.", "salt '*' file.copy /etc/motd /tmp/motd"),
		module.Func("rename", rename, "Rename a file or a folder within its file system.", "salt '*' file.rename /tmp/a /tmp/b"),
		module.Func("move", move, "Move a file or a folder.", "salt '*' file.move /tmp/a /srv/").Refusing("disallow_copy_and_unlink"),
		module.Func("link", link, "Make a hard link.", "salt '*' file.link /srv/data /srv/alias"),
		module.Func("symlink", makeSymlink, "Make a symbolic link.", "salt '*' file.symlink /srv/v2 /srv/current").Ignoring("follow_symlinks"),
		module.Func("remove", remove, "Remove a file, a link, or a folder with all that it holds.", "salt '*' file.remove /tmp/scratch").Ignoring("force"),
		module.Func("rmdir", rmdir, "Remove an empty folder.", "salt '*' file.rmdir /tmp/empty").Refusing("verbose", "older_than"),
		module.Func("find", find, "List the files below a path that meet all conditions, and optionally remove them.", "salt '*' file.find /var/log type=f name='*.gz' mtime=30d").Refusing("exec"),
		module.Func("restore_backup", restoreBackup, "Put a backup back, after backing up what is there.", "salt '*' file.restore_backup /etc/motd 0"),
		module.Func("delete_backup", deleteBackup, "Remove a backup.", "salt '*' file.delete_backup /etc/motd 0").Alias("remove_backup"),
		module.Func("apply_template_on_contents", applyTemplate, "Render a text.", "salt '*' file.apply_template_on_contents contents='{{ grains.id }}' template=jinja"),
	}
}
