// Package parts has the names that this release added to its docs. Its programs were those of the release before.
package parts

import (
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

var (
	_ = []any{new(target.Store), new(target.SizeStore), new(target.VersionStore)}
	_ = format.CSV{KeepFormulas: true}
)
