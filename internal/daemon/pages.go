package daemon

import "path/filepath"

// Access returns what decides who may run a command that changes something. The file is "" if there is no token.
func (d *daemon) Access() (listen, tokenFile string) {
	cfg := d.config.Load()
	if cfg.WebhookTokenFile != "" {
		tokenFile, _ = filepath.Abs(cfg.WebhookTokenFile) // With no working folder, the daemon could not read it either.
	}
	return cfg.Listen.HTTP, tokenFile
}
