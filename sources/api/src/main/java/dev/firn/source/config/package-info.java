/** A source's view of the pipeline file: its own keys, and the rules for tables. */
@NullMarked
package dev.firn.source.config;

import org.jspecify.annotations.NullMarked;
