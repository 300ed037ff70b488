package pillar

import (
	"context"
	"errors"
	"slices"
	"sync"

	"natron/internal/value"
	"natron/master/files"
	"natron/master/files/gitfs"
)

// configureGit reads each git entry of ext_pillar once, and puts what it read in the entry's place.
func (c *Compiler) configureGit() error {
	for i, entry := range c.External {
		if list, isGit := entry.Lookup("git"); isGit {
			remotes, err := gitfs.NewPillar(c.config, list, c.log)
			if err != nil {
				return err
			}
			c.git = append(c.git, remotes)
			c.External[i] = entry.Copy()
			c.External[i].Put("git", remotes)
		}
	}
	return nil
}

// fromGit compiles each remote by its own top file, with the others of its environment behind it to include from.
func fromGit(ctx context.Context, run *Run, settings any, _ *value.Dict) (*value.Dict, error) {
	trees, err := settings.(*gitfs.Pillar).Trees(ctx, run.PillarEnv, run.SaltEnv)
	pillar := value.NewDict()
	for i, tree := range trees {
		if tree.Mounted {
			continue
		}
		all := files.Union{tree}
		for _, other := range slices.Concat(trees[:i], trees[i+1:]) {
			if other.Env == tree.Env && (run.GitIncludes || other.Mounted) {
				all = append(all, other)
			}
		}
		data, err := run.Tree(ctx, all)
		if err != nil {
			return nil, err
		}
		run.merge(pillar, data)
	}
	return pillar, err
}

// UpdateGit fetches every git remote now.
func (c *Compiler) UpdateGit(ctx context.Context) (err error) {
	if len(c.git) == 0 {
		return errors.New("ext_pillar has no git entry")
	}
	for _, remotes := range c.git {
		err = errors.Join(err, remotes.Update(ctx))
	}
	return err
}

// FollowGit fetches each at its interval, until ctx ends.
func (c *Compiler) FollowGit(ctx context.Context) error {
	var following sync.WaitGroup
	for _, remotes := range c.git {
		following.Go(func() { _ = remotes.Run(ctx) }) // it only ends with ctx
	}
	following.Wait()
	return nil
}
