/**
 * The interface between a source and the engine. A source starts at {@link
 * dev.firn.source.SourceFactory}, and {@link dev.firn.source.Source} gives the order of calls.
 */
@NullMarked
package dev.firn.source;

import org.jspecify.annotations.NullMarked;
