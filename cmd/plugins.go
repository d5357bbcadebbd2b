package cmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/portal"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/format/odm"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Properties are the block "properties" beside the setting that chose a plug-in.
type Properties = map[string]string

// Plugins are the parts that settings can choose, by a name in any letter case that no built-in one has.
// Only a format named avro or odm replaces the built-in one.
// A constructor should make no request: its error is reported as a mistake in the settings.
// A source or target that is an io.Closer is closed at the end.
type Plugins struct {
	// Paths are chosen by paths.path.plugins and the like.
	Paths map[string]func(Properties) (route.Plugin, error)
	// Formats are chosen by format.type.
	Formats map[string]func(Properties) (format.Format, error)
	// Compressions are chosen by compression.type.
	Compressions map[string]func(Properties) (compress.Compression, error)
	// Sources are chosen by source.type.
	Sources map[string]func(Properties) (source.Source, error)
	// Targets are chosen by target.type. Most hand the options on to [target.OnStore], with a bucket of their choice.
	Targets map[string]func(Properties, target.StoreOptions) (target.Target, error)
}

// builtIn gives constructors that read the settings when they are called.
func (a *app) builtIn() Plugins {
	return Plugins{
		Paths: map[string]func(Properties) (route.Plugin, error){
			"fixed": always(route.Fixed()), "time": always(route.Time()), "key": always(route.Key()), "value": always(route.Value()),
			"mp": portal.New,
		},
		Formats: map[string]func(Properties) (format.Format, error){
			"csv": func(properties Properties) (format.Format, error) {
				return format.CSV{KeepFormulas: properties["escapeFormulas"] == "false", ReadableValues: properties["readableValues"] == "true"}, nil
			},
			"json": func(properties Properties) (format.Format, error) {
				return format.JSON{ReadableValues: properties["readableValues"] == "true"}, nil
			},
			"avro": func(Properties) (format.Format, error) { return format.Avro{Codec: a.settings.Compression.Type}, nil },
			"odm":  func(properties Properties) (format.Format, error) { return odm.New(properties) },
			"parquet": func(Properties) (format.Format, error) {
				return format.Parquet{Codec: a.settings.Compression.Type}, nil
			},
		},
		Compressions: map[string]func(Properties) (compress.Compression, error){
			"none": always(compress.None()), "gzip": always(compress.Gzip()), "zip": always(compress.Zip()), "zstd": always(compress.Zstd()),
		},
		Sources: map[string]func(Properties) (source.Source, error){
			"local": a.builtInSource, "hdfs": a.builtInSource, "s3": a.builtInSource, "azure": a.builtInSource,
		},
		Targets: map[string]func(Properties, target.StoreOptions) (target.Target, error){
			"local": a.builtInTarget, "s3": a.builtInTarget, "azure": a.builtInTarget,
		},
	}
}

func always[T any](part T) func(Properties) (T, error) {
	return func(Properties) (T, error) { return part, nil }
}

func (a *app) addBuiltIns() error {
	own, all := a.plugins, a.builtIn()
	a.plugins = all
	// These came after the first release, when a plug-in could have their names.
	for name := range own.Formats {
		if name := strings.ToLower(name); name == "avro" || name == "odm" {
			delete(all.Formats, name)
		}
	}
	taken := slices.Concat(add(all.Paths, own.Paths), add(all.Formats, own.Formats), add(all.Compressions, own.Compressions),
		add(all.Sources, own.Sources), add(all.Targets, own.Targets))
	if len(taken) > 0 {
		return fmt.Errorf("this program has two plug-ins named %q", taken[0])
	}
	return nil
}

func add[T any](all, own map[string]T) (taken []string) {
	for name, constructor := range own {
		name = strings.ToLower(name)
		if _, ok := all[name]; ok {
			taken = append(taken, name)
		}
		all[name] = constructor
	}
	return taken
}

func (p Plugins) names() settings.Known {
	return settings.Known{
		PathPlugins:  slices.Sorted(maps.Keys(p.Paths)),
		Formats:      slices.Sorted(maps.Keys(p.Formats)),
		Compressions: slices.Sorted(maps.Keys(p.Compressions)),
		Sources:      slices.Sorted(maps.Keys(p.Sources)),
		Targets:      slices.Sorted(maps.Keys(p.Targets)),
	}
}
