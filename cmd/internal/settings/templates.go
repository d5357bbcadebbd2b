package settings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/spelling"
)

var (
	pathProperties = []string{
		"timeBinFormat", "timeField", "timeUnit", "userField", "projectField",
		"managementPortalUrl", "managementPortalClientId", "managementPortalClientSecret",
		"managementPortalTokenUrl", "managementPortalScopes", "managementPortalAudience",
	}
	portalVariables = map[string]string{
		"managementPortalClientId":     "MANAGEMENT_PORTAL_CLIENT_ID",
		"managementPortalClientSecret": "MANAGEMENT_PORTAL_CLIENT_SECRET",
	}
)

// checkTemplates completes the path and bucket templates, and checks all but their formats.
func (s *Settings) checkTemplates(in Input) error {
	paths := &s.Paths
	for _, key := range []string{"paths.properties.format", "paths.path.properties.format"} {
		if s.given(key) {
			return s.problemf(key, "version 2 of the original used this template and version 3 ignores it. "+
				"Move it to paths.path.format if the output tree follows it, or else drop it")
		}
	}
	if err := s.checkProperties("paths.properties", paths.Properties, pathProperties); err != nil {
		return err
	}
	for name := range paths.Properties {
		if key := "paths.path.properties." + name; !s.given(key) {
			s.origins[key] = s.origins["paths.properties."+name]
		}
	}
	paths.Path.Properties, paths.Properties = merged(paths.Properties, paths.Path.Properties), nil

	paths.Path.Format = cmp.Or(paths.Path.Format, defaultPathFormat)
	err := cmp.Or(s.checkTemplate(in, "paths.path", &paths.Path), s.checkTemplate(in, "paths.bucket", &paths.Bucket.Template))
	for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
		if own := s.Topics[name].PathProperties; own != nil {
			own.Format = cmp.Or(own.Format, defaultPathFormat)
			err = cmp.Or(err, s.checkTemplate(in, "topics."+name+".pathProperties", own))
		}
	}
	for _, expression := range paths.Bucket.DisabledFormats {
		if _, wrong := regexp.Compile(expression); wrong != nil {
			return s.Problem("paths.bucket.disabledFormats", wrong)
		}
	}
	return err
}

func (s *Settings) checkTemplate(in Input, key string, template *Template) error {
	if len(template.Plugins) == 0 {
		template.Plugins = Names{"fixed", "time", "key", "value"}
	}
	for i, name := range template.Plugins {
		template.Plugins[i] = cmp.Or(pluginClasses[originalClass(name)], strings.ToLower(name))
		switch {
		case slices.Contains(in.Known.PathPlugins, template.Plugins[i]):
		case strings.Contains(name, "."):
			return s.problemf(key+".plugins", "%s is not one of the original's plug-ins. %s", shown(name), noJava)
		case strings.Contains(name, ","):
			return s.problemf(key+".plugins", "separate the names with spaces, not commas")
		default:
			return s.problemf(key+".plugins", "%s is no known plug-in; %s", shown(name), suggest(name, in.Known.PathPlugins))
		}
	}
	for property, variable := range portalVariables {
		if value := in.variable(variable); value != "" && slices.Contains(template.Plugins, "mp") {
			template.Properties = merged(template.Properties, map[string]string{property: value})
		}
	}
	return s.checkProperties(key+".properties", template.Properties, pathProperties)
}

// checkProperties refuses a near miss of a built-in property. Any other name may be a plug-in's.
func (s *Settings) checkProperties(key string, properties map[string]string, builtIn []string) error {
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if meant, edits := spelling.Nearest(name, builtIn); edits <= 2 && name != meant {
			return s.problemf(key+"."+name, "unknown property; did you mean %q?", meant)
		}
	}
	return nil
}
