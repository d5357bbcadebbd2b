package cmd

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/export"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file is the only way to a file that the user names, so that no result takes the place of a study's data.

// sinkName tells a source file even if no setting names its folder.
var sinkName = regexp.MustCompile(`(?i)\.avro\b|\+\d+\+\d+`)

// result is a file that a command is asked to write.
type result struct {
	flag, name string
	// isRenewed says that the command has read the file, and knows it for an earlier result.
	isRenewed bool
}

// allow gives the function that writes a result, unless that could harm a tree, its state, its sources or its tables.
func (a *app) allow(r result, formats []format.Format) (func(write func(io.Writer) error) error, error) {
	if harm := a.harmOf(r, formats); harm != "" {
		return nil, tree.Usagef("%s %s %s: write it elsewhere", r.flag, r.name, harm)
	}
	return func(write func(io.Writer) error) error { return export.ToFile(r.flag, r.name, write) }, nil
}

func (a *app) harmOf(r result, formats []format.Format) string {
	s := a.settings
	old, err := os.Stat(r.name)
	if err == nil && !old.Mode().IsRegular() { // a pipe or a device replaces nothing
		return ""
	}
	replaces := err == nil && !r.isRenewed
	path := withFoldersAbove(r.name)
	name := filepath.Base(path[0])
	mayBeOutput := slices.ContainsFunc(formats, func(f format.Format) bool { return strings.Contains(strings.ToLower(name), f.Extension()) })
	warehouse, _ := s.Warehouse(s.Iceberg.Warehouse) // without one, its root is blank
	for depth, place := range path {
		isTree := s.Target.Type == "local" && isOneOf(place, s.Paths.Output) || settings.IsTree(place)
		switch {
		case s.Target.Type == "local" && isOneOf(place, s.Paths.State), isTree && strings.HasPrefix(name, "."):
			return "could take the place of a tree's state"
		case isTree && depth > 1:
			return "is in a folder of the tree, where it could replace data"
		case isTree && replaces && mayBeOutput:
			return "would replace what may be an output or a schema file of the tree"
		case replaces && (sinkName.MatchString(name+" "+filepath.Base(r.name)) || s.Source.Type == "local" && isOneOf(place, s.Paths.Inputs...)):
			return "would replace what may be a source file"
		case replaces && warehouse.Type == "local" && isOneOf(place, warehouse.Root):
			return "would replace a file of the warehouse"
		case isOneOf(place, s.File, a.flags.participants):
			return "would replace the settings or the list of participants"
		}
	}
	return ""
}

// withFoldersAbove gives a file and then each folder that holds it, with all links followed.
// It cleans no path before that, since link/.. is not where the link is.
func withFoldersAbove(name string) []string {
	file, err := filepath.EvalSymlinks(name)
	if err != nil {
		folder, base := filepath.Split(name)
		folder, _ = filepath.EvalSymlinks(folder + ".") // in a folder that is missing, nothing can be written
		file = filepath.Join(folder, base)
	}
	path := []string{file}
	for folder := filepath.Dir(file); exists(folder) && !isOneOf(folder, path[len(path)-1]); folder = filepath.Join(folder, "..") {
		path = append(path, folder)
	}
	return path
}

func isOneOf(path string, others ...string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(others, func(other string) bool {
		otherInfo, err := os.Stat(other)
		return err == nil && os.SameFile(info, otherInfo)
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
