import { nestWith } from './nest-app.ts';

export const protect = nestWith();
