/** Runs a pipeline inside an application. Start at {@link dev.firn.engine.Pipeline}. */
@NullMarked
package dev.firn.engine;

import org.jspecify.annotations.NullMarked;
