package settings

import (
	"os"
	"path/filepath"
	"slices"
)

// guardSources turns off a cleaner that only the file enables, if -o names another tree than the file does.
// A trial run would otherwise delete the source files that the real tree has yet to get.
// A tree that is new may be a trial too, and only someone who types --cleaner for a single run is taken to know.
func (s *Settings) guardSources(in Input) {
	s.TrustsNewTree = s.IsFromFlag("cleaner.enable") && s.Cleaner.Enable && !s.Service.Enable
	s.NamesOwnTree = len(in.Flags["output-directory"]) == 0
	if s.NamesOwnTree {
		return
	}
	own, err := layOver(in.WithOutput())
	isSame := err == nil && own.tree() == s.tree()
	isNamed := err != nil || own.given("paths.output")
	s.NamesOwnTree, s.NamesOtherTree = isSame && isNamed, !isSame && (isNamed || own.hasLocalTree())
	if s.Cleaner.Enable && !s.IsFromFlag("cleaner.enable") && !isSame && isNamed {
		s.Cleaner.Enable, s.CleanerHeldBack = false, true
	}
}

func (s *Settings) hasLocalTree() bool { return s.Target.Type == "local" && IsTree(s.Paths.Output) }

// IsTree tells the top of any local tree, by its state or by the signpost to that.
func IsTree(folder string) bool {
	return slices.ContainsFunc([]string{".restructure", ".restructure-state"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	})
}

// IsFromFlag tells that the command line gave a setting.
func (s *Settings) IsFromFlag(key string) bool { return s.origins[key].rank == fromFlag }

// tree is equal for settings that write to the same place.
func (s *Settings) tree() [3]string {
	if absolute, err := filepath.Abs(s.Paths.Output); s.Target.Type == "local" && err == nil {
		return [3]string{s.Target.Type, "", absolute}
	}
	return [3]string{s.Target.Type, s.Target.Bucket(), s.Paths.Output}
}
