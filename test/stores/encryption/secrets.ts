export const OLD = 'old-0123456789abcdefghijklmnopqrstuvwxyz';
export const NEW = 'new-0123456789abcdefghijklmnopqrstuvwxyz';
