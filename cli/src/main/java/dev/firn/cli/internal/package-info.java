/** What the command needs to be public, for its own packages or for a library. No API. */
@NullMarked
package dev.firn.cli.internal;

import org.jspecify.annotations.NullMarked;
