// Package disk reports on file systems and block devices.
package disk

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Module lists what package disk offers.
var Module = module.New("disk",
	module.Func("usage", usage, "Return the space of each mounted file system.", "salt '*' disk.usage").Harmless(),
	module.Func("inodeusage", inodeUsage, "Return the inodes of each mounted file system.", "salt '*' disk.inodeusage").Harmless(),
	module.Func("percent", percent, "Return how full each mounted file system is, or one.", "salt '*' disk.percent /var").Harmless(),
	module.Func("blkid", identify, "Return the labels, ids and types of block devices.", "salt '*' disk.blkid token=TYPE=ext4").Harmless(),
	module.Func("fstype", fileSystemType, "Return the type of the file system on a device.", "salt '*' disk.fstype /dev/sda1").Harmless(),
)

// Row is a line of df, as it is printed.
type Row struct {
	Device, Type, Total, Used, Free, Percent, Path string
}

// Report runs df with some arguments.
func Report(ctx context.Context, v *host.View, args ...string) ([]Row, error) {
	out, err := v.Probe(ctx, append([]string{"df", "-PTk"}, args...)...)
	rows := parseRows(out.Stdout)
	if len(rows) > 0 {
		return rows, err // df also fails when just one mount cannot be read
	}
	return nil, cmp.Or(err, out.Err())
}

// parseRows goes by the column of percentages, since a device and a path may hold spaces.
func parseRows(text string) []Row {
	var rows []Row
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		for i := 5; i < len(f)-1; i++ {
			if (f[i] == "-" || strings.HasSuffix(f[i], "%")) && strings.HasPrefix(f[i+1], "/") {
				rows = append(rows, Row{strings.Join(f[:i-4], " "), f[i-4], f[i-3], f[i-2], f[i-1], f[i], strings.Join(f[i+1:], " ")})
				break
			}
		}
	}
	return rows
}

type flagArgs struct {
	Flags string `arg:"args" doc:"letters for df: a, h, H, k, l"`
}

func (a flagArgs) byPath(ctx context.Context, h *host.Host, flags string, describe func(Row) any) (*value.Dict, error) {
	if strings.Trim(a.Flags, "ahHklPv") != "" {
		return nil, fmt.Errorf("'args' may hold only the letters a, h, H, k and l, not '%s'", a.Flags)
	}
	rows, err := Report(ctx, h.View, "-P"+flags+a.Flags)
	found := value.NewDict()
	for _, row := range rows {
		found.Put(row.Path, describe(row))
	}
	return found, err
}

func usage(ctx context.Context, h *host.Host, a flagArgs) (*value.Dict, error) {
	return a.byPath(ctx, h, "", func(r Row) any {
		return value.NewDict("filesystem", r.Device, "1K-blocks", r.Total, "used", r.Used, "available", r.Free, "capacity", r.Percent)
	})
}

func inodeUsage(ctx context.Context, h *host.Host, a flagArgs) (*value.Dict, error) {
	return a.byPath(ctx, h, "i", func(r Row) any {
		return value.NewDict("inodes", r.Total, "used", r.Used, "free", r.Free, "use", r.Percent, "filesystem", r.Device)
	})
}

type percentArgs struct {
	Path string `arg:"args" doc:"a mount point"`
}

func percent(ctx context.Context, h *host.Host, a percentArgs) (any, error) {
	all, err := flagArgs{}.byPath(ctx, h, "", func(r Row) any { return r.Percent })
	if a.Path == "" {
		return all, err
	}
	return cmp.Or(all.Get(a.Path), any(value.NewDict())), err
}

type identifyArgs struct {
	Device string `arg:"device" doc:"only this device"`
	Token  string `arg:"token" doc:"only those with NAME=value"`
}

func identify(ctx context.Context, h *host.Host, a identifyArgs) (*value.Dict, error) {
	const noneFound = 2
	argv := []string{"blkid"}
	if a.Device != "" {
		argv = append(argv, "--", a.Device)
	} else if a.Token != "" {
		argv = append(argv, "-t", a.Token)
	}
	out, err := h.Probe(ctx, argv...)
	if err == nil && out.Code != noneFound {
		err = out.Err()
	}
	devices := value.NewDict()
	for line := range strings.Lines(out.Stdout) {
		device, rest, _ := strings.Cut(line, ": ")
		tags, parts := value.NewDict(), strings.Split(rest, `"`)
		for i := 0; i+1 < len(parts); i += 2 {
			tags.Put(strings.Trim(parts[i], " ="), parts[i+1])
		}
		devices.Put(device, tags)
	}
	return devices, err
}

type deviceArgs struct {
	Device string `arg:"device,required" doc:"the device"`
}

func fileSystemType(ctx context.Context, h *host.Host, a deviceArgs) (string, error) {
	out, err := h.Probe(ctx, "lsblk", "--nodeps", "--noheadings", "--output=FSTYPE", "--", a.Device)
	return strings.TrimSpace(out.Stdout), cmp.Or(err, out.Err())
}
