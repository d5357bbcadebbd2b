package cmd

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// naming says which source files are read. It keeps our own outputs from being among them.
func (a *app) naming(l *layout) (naming *source.Naming, err error) {
	s := a.settings
	naming = &source.Naming{Formats: s.Source.Formats, KeysBesideValues: s.Source.KeysBesideValues}
	if s.Source.NamePattern != "" {
		naming.Pattern, err = source.ParsePattern(s.Source.NamePattern)
		if err != nil {
			return nil, s.Problem("source.namePattern", err)
		}
	}
	if !a.treeIsInSource() {
		return naming, nil
	}
	// A path that cannot be resolved fails when it is used.
	resolve := func(path string) string {
		if s.Source.Type == "local" {
			resolved, _ := source.Local().Resolve(path)
			return cmp.Or(resolved, path)
		}
		return path
	}
	naming.Tree = resolve(s.Paths.Output)
	readsOutputs := slices.Contains(naming.Formats, strings.TrimPrefix(l.format.Extension(), ".")) || naming.Pattern != nil
	if readsOutputs && slices.ContainsFunc(s.Paths.Inputs, func(input string) bool { return resolve(input) == naming.Tree }) {
		return nil, s.Problem("paths.output", errors.New("is also an input, so the next run would convert the outputs: choose another folder"))
	}
	return naming, nil
}

// treeIsInSource does not compare endpoints, since one server may have several names.
func (a *app) treeIsInSource() bool {
	from, to := a.settings.Source, a.settings.Target
	anyBucket := a.settings.Paths.Bucket.Format != ""
	return from.Type == to.Type && (from.Type == "local" || from.Bucket() != "" && (anyBucket || from.Bucket() == to.Bucket()))
}
