/** What the engine needs from a database. A source hides its dialect behind these types. */
@NullMarked
package dev.firn.engine.internal.source;

import org.jspecify.annotations.NullMarked;
