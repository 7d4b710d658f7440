/** The pipeline file, as typed settings that were checked on load. */
@NullMarked
package dev.firn.engine.internal.settings;

import org.jspecify.annotations.NullMarked;
