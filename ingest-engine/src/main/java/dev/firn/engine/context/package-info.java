/** What the parts of a running pipeline share: open resources, controls, counters and results. */
@NullMarked
package dev.firn.engine.context;

import org.jspecify.annotations.NullMarked;
